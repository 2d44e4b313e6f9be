package cache

import (
	"maps"
	"slices"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store"
)

// A timeline lacks the posts that fan-out has yet to deliver, so each read adds them. They are of
// two kinds. The newest few are in flight, and a read looks through them all. An older one makes its
// author lagging, and a read merges the recent sets of the lagging authors whom it follows.
//
// Only Postgres knows what has been delivered, and is asked now and then, beside the reads. An old
// answer costs merges that were not needed, and never a post.

// lag says that every post up to through has been delivered, except the authors' as far as each one's
// newest. It never changes.
type lag struct {
	through ids.Arrival
	authors []ids.User
	newest  []ids.Post
	settled store.Settled // in another epoch, or of another Redis, it says nothing
}

// Pending is what a timeline may not have been pushed yet.
type Pending struct {
	Unknown  bool // it could be anything
	InFlight []ids.Post
	// Each lagging source's newest pending post, as a recent set that holds only that. A page needs the
	// real set only of those whose post is on it.
	Lagging []Recent
}

// Pending returns what is pending of the sources' posts, for a timeline that is read after this snapshot.
func (s *Snapshot) Pending(sources []ids.User) (pending Pending) {
	if s.lag == nil {
		return Pending{Unknown: true}
	}
	for _, post := range s.arrivals.all.after(s.lag.through) {
		if ids.Has(sources, post.Author) {
			pending.InFlight = append(pending.InFlight, post.ID)
		}
	}
	lagging := ids.Intersect(sources, s.lag.authors)
	pending.Lagging = make([]Recent, len(lagging))
	for i, author := range lagging {
		at, _ := slices.BinarySearch(s.lag.authors, author)
		pending.Lagging[i] = Recent{Author: author, IDs: s.lag.newest[at : at+1], Floor: s.lag.newest[at] - 1}
	}
	return pending
}

// updateLag takes in what Postgres has said of delivery, if anything, and bounds the posts in flight and the tails.
func (s *Snapshot) updateLag(said *lag, opts Options) {
	if said != nil && said.settled.Epoch == s.Position.moment.Epoch && said.settled.RedisChange == s.redis.Change && said.through >= s.arrivals.all.floor {
		s.lag = said
	}
	if s.lag != nil {
		if inFlight := s.arrivals.all.after(s.lag.through); len(inFlight) > min(opts.InFlight, opts.CatchUp) {
			s.lag = s.lag.with(inFlight)
		}
	}
	s.arrivals.all.trim(opts.CatchUp)
	s.arrivals.backdated.trim(opts.CatchUp)
}

// with returns a lag that goes on through the next posts, and counts them all as pending.
func (l *lag) with(posts []store.NewPost) *lag {
	newest := map[ids.User]ids.Post{}
	for _, post := range posts {
		newest[post.Author] = max(newest[post.Author], post.ID)
	}
	wider := &lag{through: posts[len(posts)-1].Arrival, authors: ids.Union(l.authors, slices.Sorted(maps.Keys(newest))), settled: l.settled}
	wider.newest = make([]ids.Post, len(wider.authors))
	for i, old := 0, 0; old < len(l.authors); i++ {
		if wider.authors[i] == l.authors[old] {
			wider.newest[i] = l.newest[old]
			old++
		}
	}
	for author, post := range newest {
		at, _ := slices.BinarySearch(wider.authors, author)
		wider.newest[at] = max(wider.newest[at], post)
	}
	return wider
}
