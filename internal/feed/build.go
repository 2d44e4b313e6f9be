package feed

import (
	"context"
	"slices"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/store/cache"
	"github.com/fanline/fanline/internal/store/timeline"
)

// Rebuild builds the timeline of the snapshot's reader afresh.
func (s *Service) Rebuild(ctx context.Context, snapshot cache.Snapshot) error {
	view, err := s.LoadView(ctx, snapshot)
	if err != nil {
		return err
	}
	return s.build(ctx, draft{reader: snapshot.Reader, source: snapshot.Source(), epoch: snapshot.Position.Epoch(), view: view, hasView: true})
}

// draft is what a timeline is built from.
type draft struct {
	reader  graph.Reader
	source  pg.Source          // of the snapshot that found the reader
	epoch   cache.Epoch        // from before the view was read
	view    graph.View         // from Postgres
	hasView bool               // if not, the refill loads it
	old     *timeline.Timeline // to be patched; nil for a rebuild
}

// build gives a feed a timeline that lacks no source that is pushed to it. A rebuild is a patch of an
// empty timeline.
//
// The old entries have been collecting pushes, and the view's follows have been committed, since
// before the snapshot that is taken here. So each post is either found as of that snapshot, or pushed
// behind the old entries, where Fill keeps it.
func (s *Service) build(ctx context.Context, d draft) error {
	feed, counter := d.reader.Feed, s.deps.Metrics.Patches
	var old timeline.Entries
	var err error
	if d.old != nil {
		old = d.old.Entries
	} else if old, err = s.deps.Timelines.Begin(ctx, feed); err != nil {
		return err
	}
	snapshot, err := s.deps.Cache.Refresh(ctx, Nobody)
	if err != nil {
		return err
	}
	if d.old != nil && !snapshot.Accepts(feed, d.old.Stamp) {
		return timeline.ErrOvertaken
	}
	r := s.ReadingOf(snapshot, d.view)
	r.Timeline = d.old
	pulled, past := snapshot.Gaps(snapshot.Stamp(d.view.Version, snapshot.Position), d.view.Sources)
	t := timeline.Timeline{Sources: d.view.Sources, Hidden: d.view.Hidden, Merged: ids.Union(d.view.Unpushed, ids.Union(pulled, past))}
	if t.Entries, err = r.patched(ctx, old, ids.Without(r.Lacking(), t.Merged)); err != nil {
		return err
	}
	if d.old == nil {
		counter = s.deps.Metrics.Rebuilds
	} else if t.Entries.Floor > 0 && t.Entries.Len() < s.opts.TimelineCap/2 { // most of it was by those who are gone
		d.old = nil
		return s.build(ctx, d)
	}

	// The stamp's moment must follow all that was read, or a failover could undo a delete unnoticed.
	later, err := s.deps.Cache.Refresh(ctx, Nobody)
	if err != nil {
		return err
	}
	if later.Position.Epoch() != d.epoch {
		return timeline.ErrOvertaken
	}
	t.Stamp = snapshot.Stamp(d.view.Version, later.Position)
	counter.Inc()
	return s.deps.Timelines.Fill(ctx, feed, old, t)
}

// patched returns the old entries with the added authors' posts, and without those of the timeline's
// authors who are no longer sources.
func (r *Reading) patched(ctx context.Context, old timeline.Entries, added []ids.User) (timeline.Entries, error) {
	limit := r.service.opts.TimelineCap
	gained, err := r.newestBy(ctx, added, old.Floor, limit+1)
	if err != nil {
		return old, err
	}
	var unwanted []ids.Post
	if r.Timeline != nil {
		if unwanted, err = r.newestBy(ctx, ids.Without(r.Timeline.Sources, r.View.Sources), old.Floor, old.Len()+1); err != nil {
			return old, err
		}
		slices.Reverse(unwanted)
	}
	posts := slices.DeleteFunc(append(old.IDs(), gained...), func(id ids.Post) bool {
		_, found := slices.BinarySearch(unwanted, id)
		return found || id <= old.Floor
	})
	slices.Sort(posts)
	posts, floor := slices.Compact(posts), old.Floor
	if over := len(posts) - limit; over > 0 {
		posts, floor = posts[over:], posts[over-1]
	}
	return timeline.Entries{Floor: floor, Packed: ids.Pack(nil, posts...)}, nil
}

// newestBy returns the authors' newest n posts above after, newest first.
func (r *Reading) newestBy(ctx context.Context, authors []ids.User, after ids.Post, n int) ([]ids.Post, error) {
	theirs := r.service.ReadingOf(r.Snapshot, graph.View{Sources: authors})
	if err := theirs.merge(ctx, authors); err != nil {
		return nil, err
	}
	return theirs.candidates(ctx, after, ids.MaxPost, n)
}
