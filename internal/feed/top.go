package feed

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/fanline/fanline/internal/platform/ids"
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

// topPage is page for the ranked order. It returns the cursor with the posts that are left, if any.
func (r *Reading) topPage(ctx context.Context, at homeCursor, limit int) (items []store.Item, next homeCursor, err error) {
	next = homeCursor{sync: at.sync, rankedAt: at.rankedAt}
	if at.rankedAt.IsZero() {
		next.rankedAt = time.UnixMilli(time.Now().UnixMilli()) // as the cursor will hold it
		items, _, err = r.page(ctx, ids.MaxPost, topCandidates, r.InFeed)
	} else {
		items, err = r.InFeed(ctx, at.left)
	}
	if err != nil {
		return nil, next, err
	}
	slices.SortFunc(items, func(a, b store.Item) int {
		return cmp.Or(cmp.Compare(rank(b, next.rankedAt), rank(a, next.rankedAt)), cmp.Compare(b.ID, a.ID))
	})
	shown := min(limit, len(items))
	for _, item := range items[shown:] {
		next.left = append(next.left, item.ID)
	}
	slices.Sort(next.left)
	return items[:shown], next, nil
}
