package feed

import (
	"context"
	"errors"
	"slices"

	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/store"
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
func (s *Service) Verify(ctx context.Context, reader string) (Verdict, error) {
	id, first, err := s.compare(ctx, reader)
	if err != nil || len(first.Missing) == 0 {
		return first, err
	}
	paths, err := s.graph.Paths(ctx, id, first.Missing...)
	if err != nil {
		return Verdict{}, err
	}
	delivered := make(map[ids.Post]bool, len(paths))
	for _, path := range paths {
		delivered[path.Post] = !path.Owed
	}
	_, second, err := s.compare(ctx, reader)
	second.Missing = slices.DeleteFunc(second.Missing, func(post ids.Post) bool { return !delivered[post] })
	return second, err
}

// compare is one look at a timeline, in which posts in flight count as missing.
func (s *Service) compare(ctx context.Context, reader string) (ids.User, Verdict, error) {
	r, err := s.peek(ctx, reader)
	if err != nil {
		return 0, Verdict{}, err
	}
	if r.built == nil {
		if !r.trustsRedis() {
			err = ErrNoRedis
		}
		return r.Reader.ID, Verdict{}, err
	}
	view, err := s.graph.View(ctx, r.Reader.ID)
	if err != nil || view.Version != r.built.Version { // it has just gone cold
		return r.Reader.ID, Verdict{}, err
	}
	verdict := Verdict{Cached: true, WrongEdges: !slices.Equal(view.Sources, r.built.Sources) || !slices.Equal(view.Hidden, r.built.Hidden)}

	logged, pushed := r.built.Log.IDs(), without(r.sources, r.unlogged())
	due, err := s.posts.Pull(ctx, pushed, r.built.Log.Floor, r.Newest+1, len(logged)+maxHidden)
	if err != nil {
		return 0, Verdict{}, err
	}
	slices.Sort(logged)
	absent, err := r.atHome(ctx, slices.DeleteFunc(due, func(post ids.Post) bool {
		_, found := slices.BinarySearch(logged, post)
		return found
	}))
	for _, item := range absent {
		verdict.Missing = append(verdict.Missing, item.ID)
	}
	return r.Reader.ID, verdict, err
}

// peek begins a reading that has the reader's edges from Postgres and their timeline as it stands.
func (s *Service) peek(ctx context.Context, reader string) (*reading, error) {
	r, err := s.begin(ctx, reader, false, false)
	if err != nil || !r.Reader.Active {
		return r, err
	}
	if r.timelines.Identity() != 0 && !r.trustsRedis() { // not the Redis that reads use
		return nil, ErrNoRedis
	}
	r.built, err = r.warmTimeline(ctx)
	return r, err
}

// finds reports whether a read of the home feed would come across the post.
func (r *reading) finds(post *store.Post) bool {
	t := r.built
	return t == nil || ids.Has(t.Sources, post.Author) &&
		(post.ID <= t.Log.Floor || ids.Has(r.unlogged(), post.Author) || slices.Contains(t.Log.IDs(), post.ID))
}
