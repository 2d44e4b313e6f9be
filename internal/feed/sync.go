package feed

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/fanline/fanline/internal/platform/cursor"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store"
)

// SyncPoint is how much of their feed a client has seen. A sync cursor is one, written out.
type SyncPoint struct {
	Through     ids.Arrival // every post that had arrived by then
	ViewVersion int64       // under these follows, mutes and blocks
}

const syncValues = 2

func (p SyncPoint) values() []int64 { return []int64{int64(p.Through), p.ViewVersion} }

func syncPointOf(values []int64) SyncPoint {
	return SyncPoint{Through: ids.Arrival(values[0]), ViewVersion: values[1]}
}

func (p SyncPoint) String() string { return cursor.Encode(cursor.Sync, p.values()...) }

// ParseSync reads the sync cursor given in field.
func ParseSync(field, text string) (SyncPoint, error) {
	if values, err := cursor.Decode(cursor.FirstSync, field, text, 4, 4); err == nil {
		// It has a range of posts, and whether any of them were shown. It does not say under which
		// view, so it is given a version that no reader has.
		from, through, shown := values[0], values[1], values[2] != 0
		if !shown {
			through = from
		}
		return SyncPoint{Through: ids.Arrival(through), ViewVersion: math.MaxInt64}, nil
	}
	values, err := cursor.Decode(cursor.Sync, field, text, syncValues, syncValues)
	if err != nil {
		return SyncPoint{}, err
	}
	return syncPointOf(values), nil
}

// Present is the point of having seen everything.
func (r *Reading) Present() SyncPoint {
	return SyncPoint{Through: r.Snapshot.Position.Newest(), ViewVersion: r.Snapshot.Reader.ViewVersion}
}

const (
	// maxBehind is how many new posts a client may be behind before it is told to reload.
	maxBehind = 1000
	// shortTail is how many of everyone's newest posts it is quicker to look through than to merge a feed.
	shortTail = 2000
)

// ArrivedAfter returns the candidates that arrived later, in that order. If there are too many, it
// returns only some of the newest.
func (r *Reading) ArrivedAfter(ctx context.Context, after ids.Arrival) (candidates []ids.Post, tooMany bool, err error) {
	if after > r.Snapshot.Position.Newest() { // from before a restore
		return nil, true, nil
	}
	tail, kept := r.Snapshot.ArrivedAfter(after)
	fromTail := kept && (len(tail) <= shortTail || r.Timeline == nil)
	if fromTail {
		for _, post := range r.bySources(tail) {
			candidates = append(candidates, post.ID)
		}
	} else if err = r.useCaches(ctx); err == nil {
		candidates, err = r.findArrivals(ctx, after)
	}
	if len(candidates) > maxBehind && (fromTail || r.usesCaches) { // the caches also hold muted and deleted posts
		r.cached, r.usesCaches = noCachedIDs, false
		candidates, err = r.findArrivals(ctx, after)
	}
	return candidates, len(candidates) > maxBehind, err
}

// findArrivals returns, in order of arrival, all the later candidates or else more than maxBehind.
// They are those with a higher id, and the backdated ones.
func (r *Reading) findArrivals(ctx context.Context, after ids.Arrival) ([]ids.Post, error) {
	found, err := r.candidates(ctx, ids.Post(after), ids.MaxPost, maxBehind+1)
	slices.Reverse(found)
	if err != nil {
		return nil, err
	}
	backdated, err := r.backdatedAfter(ctx, after)
	if len(backdated) == 0 {
		return found, err
	}
	arrivals := make(map[ids.Post]ids.Arrival, len(found)+len(backdated))
	for _, id := range found {
		arrivals[id] = ids.Arrival(id)
	}
	for _, post := range backdated {
		arrivals[post.ID] = post.Arrival
	}
	return slices.SortedFunc(maps.Keys(arrivals), func(a, b ids.Post) int { return cmp.Compare(arrivals[a], arrivals[b]) }), err
}

// backdatedAfter returns the sources' backdated posts that arrived later, or else more than maxBehind of them.
func (r *Reading) backdatedAfter(ctx context.Context, after ids.Arrival) (posts []store.NewPost, err error) {
	everyones, kept := r.Snapshot.BackdatedAfter(after)
	if posts = r.bySources(everyones); kept && (len(posts) == 0 || r.usesCaches) {
		return posts, nil
	}
	err = r.service.gate(ctx, func() error {
		posts, err = r.service.deps.Posts.Backdated(ctx, r.View.Sources, after, r.Snapshot.Position.Newest(), maxBehind+1)
		return err
	})
	return posts, err
}

func (r *Reading) bySources(posts []store.NewPost) (theirs []store.NewPost) {
	for _, post := range posts {
		if ids.Has(r.View.Sources, post.Author) {
			theirs = append(theirs, post)
		}
	}
	return theirs
}
