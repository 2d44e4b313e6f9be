package cache

import (
	"sync"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store"
)

// A timeline lacks the posts that fan-out has yet to deliver, so each read adds them. They are of
// two kinds. The newest few are in flight, and a read looks through them all. An older one makes its
// author lagging, and a read merges the recent sets of the lagging authors whom it follows.
//
// Only Postgres knows what has been delivered, and is asked now and then, beside the reads. An old
// answer costs merges that were not needed, and never a post.

// lag says that every post up to through has been delivered, except the lagging authors'.
type lag struct {
	through ids.Arrival
	lagging *laggingAuthors
	settled store.Settled // in another epoch, or of another Redis, it says nothing
}

// laggingAuthors has each one's newest pending post. It only ever gains, so snapshots can share it.
type laggingAuthors struct {
	mu     sync.RWMutex
	newest map[ids.User]ids.Post
}

func (l *laggingAuthors) add(posts []store.NewPost) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, post := range posts {
		l.newest[post.Author] = max(l.newest[post.Author], post.ID)
	}
}

func (l *laggingAuthors) exist() bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return len(l.newest) > 0
}

// among returns those who are sources, as Pending has them. It walks the smaller of the two sets.
func (l *laggingAuthors) among(sources []ids.User) []Recent {
	l.mu.RLock()
	defer l.mu.RUnlock()
	most := min(len(l.newest), len(sources))
	found, posts := make([]Recent, 0, most), make([]ids.Post, 0, most)
	keep := func(author ids.User, newest ids.Post) {
		posts = append(posts, newest)
		found = append(found, Recent{Author: author, IDs: posts[len(posts)-1:], Floor: newest - 1})
	}
	if len(l.newest) < len(sources) {
		for author, newest := range l.newest {
			if ids.Has(sources, author) {
				keep(author, newest)
			}
		}
		return found
	}
	for _, author := range sources {
		if newest, lags := l.newest[author]; lags {
			keep(author, newest)
		}
	}
	return found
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
	pending.Lagging = s.lag.lagging.among(sources)
	return pending
}

// updateLag takes in what Postgres has said of delivery, if anything, and bounds the posts in flight and the tails.
func (s *Snapshot) updateLag(said *lag, opts Options) {
	if said != nil && said.settled.Epoch == s.Position.moment.Epoch && said.settled.RedisChange == s.redis.Change && said.through >= s.arrivals.all.floor {
		s.lag = said
	}
	if s.lag != nil {
		if inFlight := s.arrivals.all.after(s.lag.through); len(inFlight) > min(opts.InFlight, opts.CatchUp) {
			s.lag.lagging.add(inFlight)
			s.lag = &lag{through: inFlight[len(inFlight)-1].Arrival, lagging: s.lag.lagging, settled: s.lag.settled}
		}
	}
	s.arrivals.all.trim(opts.CatchUp)
	s.arrivals.backdated.trim(opts.CatchUp)
}
