package feed

import (
	"context"
	"slices"
	"sort"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store/cache"
	"github.com/fanline/fanline/internal/store/timeline"
)

// cachedIDs is the candidates that a reading has without asking Postgres. Above floor, they
// include every delivered post by the reading's sources.
type cachedIDs struct {
	entries timeline.Entries
	recents []cache.Recent
	floor   ids.Post
}

// noCachedIDs sends a reading to Postgres for every candidate.
var noCachedIDs = cachedIDs{floor: ids.MaxPost}

// floor is the id at and below which candidates come from Postgres.
func (r *Reading) floor() ids.Post { return min(r.cached.floor, r.Snapshot.Position.Newest()) }

// Merged returns the sources whose posts the reading's timeline may lack.
func (r *Reading) Merged() []ids.User {
	return ids.Union(r.Timeline.Merged, r.Snapshot.InPullTierSince(r.Timeline.Stamp, r.View.Sources))
}

// useTimeline takes candidates from the timeline, if there is one, and from the recent set of each
// author whom it may lack.
func (r *Reading) useTimeline(ctx context.Context) error {
	if r.Timeline == nil {
		return nil
	}
	r.service.deps.OnRead(r.Snapshot.Reader.ID)
	return r.useRecentSets(ctx, r.Merged(), r.Timeline.Entries)
}

// useRecentSets takes candidates from the authors' recent sets, and from entries for the other sources.
func (r *Reading) useRecentSets(ctx context.Context, authors []ids.User, entries timeline.Entries) error {
	recents, err := r.Snapshot.Contents.RecentSets(ctx, authors, r.service.gate)
	if err != nil {
		return err
	}
	r.cached = cachedIDs{entries: entries, recents: recents, floor: entries.Floor}
	for _, recent := range recents {
		r.cached.floor = max(r.cached.floor, recent.Floor)
	}
	return nil
}

// useUnsettled is useTimeline for a read of the posts above after that may not lag. The snapshot
// supplies those still on their way or, if it has not kept them all, Postgres supplies everything.
func (r *Reading) useUnsettled(ctx context.Context, after ids.Post) error {
	unsettled, complete := r.Snapshot.Unsettled(after)
	if r.Timeline == nil || !complete {
		r.cached = noCachedIDs
		return nil
	}
	if err := r.useTimeline(ctx); err != nil {
		return err
	}
	var followed cache.Recent
	for _, post := range unsettled {
		if ids.Has(r.View.Sources, post.Author) {
			followed.IDs = append(followed.IDs, post.ID)
		}
	}
	r.cached.recents = append(r.cached.recents, followed)
	return nil
}

// candidates returns the newest n in (after, before), newest first, or all that there are.
func (r *Reading) candidates(ctx context.Context, after, before ids.Post, n int) ([]ids.Post, error) {
	before = min(before, r.Snapshot.Position.Newest()+1)
	found := r.cached.newest(max(after, r.floor()), before, n)
	if len(found) == n {
		return found, nil
	}
	deeper, err := r.fromPostgres(ctx, after, min(before, r.floor()+1), n-len(found))
	return append(found, deeper...), err
}

func (r *Reading) fromPostgres(ctx context.Context, after, before ids.Post, n int) (found []ids.Post, err error) {
	if len(r.View.Sources) == 0 || after+1 >= before {
		return nil, nil
	}
	err = r.service.gate(ctx, func() error {
		found, err = r.service.deps.Posts.Newest(ctx, r.View.Sources, after, before, n)
		return err
	})
	return found, err
}

// newest returns the n highest distinct ids in (after, before), highest first. Read from their
// ends the lists are nearly sorted, so almost every id is either appended or passed over.
func (c *cachedIDs) newest(after, before ids.Post, n int) []ids.Post {
	top := make([]ids.Post, 0, min(n+1, 64))
	keep := func(id ids.Post) {
		if len(top) == 0 || id < top[len(top)-1] {
			top = append(top, id)
		} else if at := sort.Search(len(top), func(i int) bool { return top[i] <= id }); top[at] != id {
			top = slices.Insert(top, at, id)
		}
		if len(top) >= n {
			top, after = top[:n], top[n-1]
		}
	}
	packed := c.entries.Packed
	for i := len(packed)/8 - 1; i >= 0; i-- {
		if id := ids.At[ids.Post](packed, i); id > after && id < before {
			keep(id)
		}
	}
	for _, recent := range c.recents {
		for i := len(recent.IDs) - 1; i >= 0 && recent.IDs[i] > after; i-- {
			if recent.IDs[i] < before {
				keep(recent.IDs[i])
			}
		}
	}
	return top
}
