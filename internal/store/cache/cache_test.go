package cache_test

import (
	"context"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/store/cache"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestAnOfferedPostCannotOutliveItsDelete(t *testing.T) {
	t.Parallel()
	sys, ctx := rig.New(t).Open(), t.Context()
	live := func(id ids.Post) bool {
		v, err := sys.Cache.Refresh(ctx, "")
		rig.Must(t, err)
		items, err := v.Contents.Items(ctx, []ids.Post{id})
		rig.Must(t, err)
		return len(items) > 0
	}
	live(1)
	for _, late := range []bool{false, true} {
		draft := store.Draft{Author: "ana", Body: "regret"}
		receipts, err := sys.Publish.Create(ctx, draft)
		rig.Must(t, err)
		item, err := draft.Item(receipts[0].Receipt)
		rig.Must(t, err)
		rig.Must(t, sys.Posts.Delete(ctx, item.ID))
		if late {
			live(1) // the cache hears of the delete first
		}
		if sys.Cache.Contents().Offer(item.Post); live(item.ID) {
			t.Errorf("a deleted post shows (offered late: %t)", late)
		}
	}
}

func TestARecentSetLoadedWhileAReadWaitsIsNotLoadedAgain(t *testing.T) {
	t.Parallel()
	sys, ctx := rig.New(t).Open(), t.Context()
	receipts, err := sys.Publish.Create(ctx, store.Draft{Author: "ana", Body: "x"})
	rig.Must(t, err)
	v, err := sys.Cache.Refresh(ctx, "")
	rig.Must(t, err)
	authors := []ids.User{receipts[0].Receipt.Author}
	runs, err := v.Contents.RecentSets(ctx, authors, func(_ context.Context, query func() error) error {
		_, err := v.Contents.RecentSets(ctx, authors, func(_ context.Context, ahead func() error) error { return ahead() })
		rig.Must(t, err)
		sys.Cache.Close()
		sys.DB.Close() // so that any further query fails
		return query()
	})
	rig.Must(t, err)
	if diff := cmp.Diff([]cache.Recent{{Author: authors[0], IDs: []ids.Post{receipts[0].Receipt.ID}}}, runs); diff != "" {
		t.Error(diff)
	}
}
