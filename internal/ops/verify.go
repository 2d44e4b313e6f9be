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
		if !r.Snapshot.TrustsRedis(o.Timelines.Identity()) {
			err = ErrNoRedis
		}
		return number, Verdict{}, err
	}
	view, err := o.Graph.View(ctx, r.Snapshot.Reader)
	if err != nil || view.Version != t.Stamp.Version { // it has just gone cold
		return number, Verdict{}, err
	}
	verdict := Verdict{Cached: true, WrongEdges: !slices.Equal(view.Sources, t.Sources) || !slices.Equal(view.Hidden, t.Hidden)}

	entries, pushed := t.Entries.IDs(), ids.Without(r.View.Sources, r.Merged())
	due, err := o.Posts.Newest(ctx, pushed, t.Entries.Floor, r.Snapshot.Position.Newest()+1, len(entries)+mostMissing)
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

// inspect begins a reading that has the reader's edges from Postgres and their timeline as it stands.
func (o *Ops) inspect(ctx context.Context, reader string) (*feed.Reading, error) {
	r, err := o.Feed.Begin(ctx, feed.As(auth.Backend{}, reader), feed.Mode{Strong: true})
	if err != nil || !r.Snapshot.Reader.Active {
		return r, err
	}
	if identity := o.Timelines.Identity(); identity != 0 && !r.Snapshot.TrustsRedis(identity) { // not the Redis that reads use
		return nil, ErrNoRedis
	}
	r.Timeline, err = o.Feed.WarmTimeline(ctx, &r.Snapshot)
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
		if !snapshot.TrustsRedis(o.Timelines.Identity()) {
			return false, ErrNoRedis
		}
		if err = o.Feed.Rebuild(ctx, &snapshot); !errors.Is(err, timeline.ErrOvertaken) || tries == 5 {
			return err == nil, err
		}
	}
}
