package feed

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/store"
)

// topCandidates is how many of the newest items are ranked.
const topCandidates = 500

// rank is (score + 1) / (age in hours + 2)^1.5. Unscored posts therefore keep their order in time.
func rank(item store.Item, now time.Time) float64 {
	age := max(now.Sub(item.ID.Time()).Hours(), 0) + 2
	return (score(item) + 1) / (age * math.Sqrt(age))
}

// score is the post's own or, for a repost that has none, its original's.
func score(item store.Item) float64 {
	switch {
	case item.Score != nil:
		return *item.Score
	case item.Original != nil && item.Original.Score != nil:
		return *item.Original.Score
	}
	return 0
}

// top is page for the ranked order. A position is the time of the first page, then the gaps
// between the ids not yet shown, so new posts and scores can neither repeat nor skip an item.
func (r *reading) top(ctx context.Context, position []int64, limit int) (items []store.Item, next []int64, err error) {
	now := time.UnixMilli(time.Now().UnixMilli())
	if position == nil {
		items, _, err = r.page(ctx, nil, topCandidates, r.atHome)
	} else {
		now = time.UnixMilli(position[0])
		var left []ids.Post
		var id ids.Post
		for _, gap := range position[1:] {
			id += ids.Post(gap)
			left = append(left, id)
		}
		items, err = r.atHome(ctx, left)
	}
	if err != nil {
		return nil, nil, err
	}
	slices.SortFunc(items, func(a, b store.Item) int {
		return cmp.Or(cmp.Compare(rank(b, now), rank(a, now)), cmp.Compare(b.ID, a.ID))
	})
	if len(items) <= limit {
		return items, nil, nil
	}
	left := items[limit:]
	slices.SortFunc(left, func(a, b store.Item) int { return cmp.Compare(a.ID, b.ID) })
	next = []int64{now.UnixMilli()}
	var last ids.Post
	for _, item := range left {
		next, last = append(next, int64(item.ID-last)), item.ID
	}
	return items[:limit], next, nil
}
