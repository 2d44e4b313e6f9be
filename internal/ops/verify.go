package ops

import (
	"context"
	"errors"
	"slices"

	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/platform/auth"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store/timeline"
)

// ErrNoRedis is returned by the work that means nothing without the timelines.
var ErrNoRedis = errors.New("the timelines' Redis cannot be used; check that FANLINE_REDIS_URL is the one the running services use, and `fanline status`")

// Verdict is how a reader's timeline compares with Postgres.
type Verdict struct {
	Cached     bool       // false if reads would not use a timeline, so none can be wrong
	WrongEdges bool       // it was built from other follows, mutes or blocks
	Missing    []ids.Post // delivered posts that it lacks
}

// Wrong reports whether reads from the timeline could differ from the defined feed.
func (v Verdict) Wrong() bool { return v.WrongEdges || len(v.Missing) > 0 }

// Verify compares a reader's timeline with Postgres, and changes neither. Surplus entries are no
// fault, as every read filters them.
//
// A post counts as missing only if it is absent, then found not to be owed, and then absent still.
// One that is merely in flight fails the second test or the third.
func (o *Ops) Verify(ctx context.Context, reader string) (Verdict, error) {
	number, first, err := o.compare(ctx, reader)
	if err != nil || len(first.Missing) == 0 {
		return first, err
	}
	paths, err := o.paths(ctx, number, first.Missing...)
	if err != nil {
		return Verdict{}, err
	}
	delivered := make(map[ids.Post]bool, len(paths))
	for _, path := range paths {
		delivered[path.Post] = !path.Owed
	}
	_, second, err := o.compare(ctx, reader)
	second.Missing = slices.DeleteFunc(second.Missing, func(post ids.Post) bool { return !delivered[post] })
	return second, err
}

// mostMissing bounds the posts that one comparison finds missing.
const mostMissing = 10_000

// compare is one look at a timeline, in which posts in flight count as missing.
func (o *Ops) compare(ctx context.Context, reader string) (ids.Feed, Verdict, error) {
	r, err := o.inspect(ctx, reader)
	if err != nil {
		return 0, Verdict{}, err
	}
	number, t := r.Snapshot.Reader.Feed, r.Timeline
	if t == nil {
		if !o.Feed.TrustsRedis(&r.Snapshot) {
			err = ErrNoRedis
		}
		return number, Verdict{}, err
	}
	// A timeline of an older version is still used, for the sources that it does not lack.
	sameVersion := r.View.Version == t.Stamp.Version
	sameEdges := slices.Equal(r.View.Sources, t.Sources) && slices.Equal(r.View.Hidden, t.Hidden)
	verdict := Verdict{Cached: true, WrongEdges: sameVersion && !sameEdges}

	entries, pushed := t.Entries.IDs(), ids.Without(r.View.Sources, r.Lacking())
	due, err := o.Posts.Newest(ctx, pushed, t.Entries.Floor, ids.Post(r.Snapshot.Position.Newest())+1, len(entries)+mostMissing)
	if err != nil {
		return 0, Verdict{}, err
	}
	slices.Sort(entries)
	absent, err := r.InFeed(ctx, slices.DeleteFunc(due, func(post ids.Post) bool {
		_, found := slices.BinarySearch(entries, post)
		return found
	}))
	for _, item := range absent {
		verdict.Missing = append(verdict.Missing, item.ID)
	}
	return number, verdict, err
}

// inspect is feed's Inspect, but refuses a Redis other than the one that reads use.
func (o *Ops) inspect(ctx context.Context, reader string) (*feed.Reading, error) {
	r, err := o.Feed.Inspect(ctx, feed.As(auth.Backend{}, reader))
	if err == nil && r.Snapshot.Reader.Active && o.Timelines.Identity() != 0 && !o.Feed.TrustsRedis(&r.Snapshot) {
		return nil, ErrNoRedis
	}
	return r, err
}

// Rebuild builds a reader's timeline afresh, whether or not they have one. It reports false for an
// inactive reader, who may hold none.
func (o *Ops) Rebuild(ctx context.Context, reader string) (bool, error) {
	for tries := 1; ; tries++ {
		snapshot, err := o.Feed.Snapshot(ctx, feed.As(auth.Backend{}, reader))
		if err != nil || !snapshot.Reader.Active {
			return false, err
		}
		if !o.Feed.TrustsRedis(&snapshot) {
			return false, ErrNoRedis
		}
		if err = o.Feed.Rebuild(ctx, snapshot); !errors.Is(err, timeline.ErrOvertaken) || tries == 5 {
			return err == nil, err
		}
	}
}
