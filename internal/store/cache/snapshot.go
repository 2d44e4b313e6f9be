package cache

import (
	"sort"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/store/timeline"
)

// Position is a point in the history of the database. What it is made of is this package's own.
type Position struct {
	epoch  int64 // what was cached under another epoch is cold
	newest ids.Post
	change int64 // the last entry in the change log
}

// Newest is the highest post id so far. Every later post will have a higher one, unless it is backdated.
func (p Position) Newest() ids.Post { return p.newest }

// History is equal for two positions only if nothing was lost, or loaded in bulk, between them.
type History struct{ epoch int64 }

// History returns the history that p is a point in.
func (p Position) History() History { return History{p.epoch} }

// Snapshot is the state of the system at an instant after a read began.
type Snapshot struct {
	Position Position
	Reader   graph.Reader
	Contents *Contents // at least as new as Position

	redis     int64 // the identity of the Redis that holds this epoch's timelines
	settled   ids.Post
	unsettled unsettled
}

// Settled is the id up to which every post has been delivered.
func (s *Snapshot) Settled() ids.Post { return s.settled }

// Unsettled returns, ascending, the posts above after that may not have been delivered. complete is
// false if the cache has not kept them all.
func (s *Snapshot) Unsettled(after ids.Post) (posts []store.Entry, complete bool) {
	posts = s.unsettled.posts
	first := sort.Search(len(posts), func(i int) bool { return posts[i].ID > after })
	return posts[first:], s.unsettled.floor <= max(s.settled, after)
}

// TrustsRedis reports whether timelines may be read from the Redis with the given identity.
func (s *Snapshot) TrustsRedis(identity int64) bool { return s.redis != 0 && identity == s.redis }

// Stamp returns the stamp for a timeline built now, from the given version of its reader's edges.
func (s *Snapshot) Stamp(version int64) timeline.Stamp {
	return timeline.Stamp{Epoch: s.Position.epoch, Version: version, Change: s.Position.change}
}

// Accepts reports whether a timeline with this stamp is still right for the snapshot's reader.
func (s *Snapshot) Accepts(stamp timeline.Stamp) bool {
	return stamp.Epoch == s.Position.epoch && stamp.Version >= s.Reader.Version
}

// InPullTierSince returns those of the ascending authors who have been in the pull tier at any time
// since the stamp was made. A timeline with that stamp may lack their posts.
func (s *Snapshot) InPullTierSince(stamp timeline.Stamp, authors []ids.User) []ids.User {
	return s.Contents.inPullTierSince(stamp.Change, authors)
}

// unsettled is the newest posts, ascending. It lacks none above floor.
type unsettled struct {
	posts []store.Entry
	floor ids.Post
}

// extended adds new posts, and drops the settled ones and any past the limit. It drops from the
// front only, since earlier snapshots share the slice.
func (u unsettled) extended(arrived []store.Entry, settled ids.Post, limit int) unsettled {
	u.posts = append(u.posts, arrived...)
	for len(u.posts) > 0 && (u.posts[0].ID <= settled || len(u.posts) > limit) {
		u = unsettled{posts: u.posts[1:], floor: u.posts[0].ID}
	}
	return u
}
