package cache

import (
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/store/timeline"
)

// Position is a point in the history of the database. What it is made of is this package's own.
type Position struct {
	moment    pg.Moment
	newest    ids.Arrival
	backdated ids.Arrival // of the last post that was backdated
	change    int64       // the last entry in the change log
}

// Newest is the arrival of the last post so far. No post has a higher id.
func (p Position) Newest() ids.Arrival { return p.newest }

// Epoch is equal for two positions only if nothing was lost between them.
type Epoch struct{ id int64 }

// Epoch returns the epoch that p is a point in.
func (p Position) Epoch() Epoch { return Epoch{p.moment.Epoch} }

// precedes reports whether p is an earlier point in the same epoch.
func (p Position) precedes(other Position) bool {
	return p.Epoch() == other.Epoch() && (p.newest < other.newest || p.change < other.change)
}

// Snapshot is the state of the system at an instant after a read began.
type Snapshot struct {
	Position Position
	Reader   graph.Reader
	Contents *Contents // at least as new as Position

	source   pg.Source
	history  pg.History
	redis    *store.RedisState
	arrivals arrivals
	lag      *lag // nil while it is unknown what has been delivered
}

// Source is where to make heavy reads that need only be as new as the snapshot. It may use a standby.
func (s *Snapshot) Source() pg.Source { return s.source }

// TrustsRedis reports whether timelines may be read from the Redis with the given identity.
func (s *Snapshot) TrustsRedis(identity int64) bool {
	return identity != 0 && identity == s.redis.Identity
}

// Stamp returns the stamp for a timeline that has the given version of its reader's edges, and whose
// posts were read between this snapshot and a later position.
func (s *Snapshot) Stamp(version int64, later Position) timeline.Stamp {
	return timeline.Stamp{Moment: later.moment, Version: version, Change: s.Position.change}
}

// Accepts reports whether a feed's timeline with this stamp is warm: it has everything that was
// delivered to it, and was built from nothing that Postgres has since lost.
func (s *Snapshot) Accepts(feed ids.Feed, stamp timeline.Stamp) bool {
	bucket := timeline.Bucket(feed)
	return s.history.Holds(stamp.Moment) && s.Contents.knowsGapsSince(stamp.Change) &&
		bucket < len(s.redis.ColdBelow) && stamp.Change >= s.redis.ColdBelow[bucket]
}

// IsCurrent reports whether a view with this stamp is that of the snapshot's reader, or a later one.
func (s *Snapshot) IsCurrent(stamp timeline.Stamp) bool {
	return s.history.Holds(stamp.Moment) && stamp.Version >= s.Reader.Version
}

// Gaps returns those of the ascending authors who may have posts that were not pushed to a timeline
// with this stamp. The pulled are in the pull tier. The others have left it or been imported since.
func (s *Snapshot) Gaps(stamp timeline.Stamp, authors []ids.User) (pulled, past []ids.User) {
	return s.Contents.gapsSince(stamp.Change, authors)
}
