package store_test

import (
	"context"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/rig"
	"github.com/fanline/fanline/internal/store"
)

func TestAnOfferedPostCannotOutliveItsDelete(t *testing.T) {
	t.Parallel()
	sys, ctx := rig.New(t).Open(), t.Context()
	mirror := store.NewMirror(sys.Posts, sys.Metrics)
	live := func(id ids.Post) bool {
		v, err := mirror.Vouch(ctx, "")
		rig.Must(t, err)
		items, err := v.Items(ctx, []ids.Post{id})
		rig.Must(t, err)
		return len(items) > 0
	}
	live(1)
	for _, late := range []bool{false, true} {
		draft := store.Draft{Author: "ana", Body: "regret"}
		receipts, err := sys.Posts.Publish(ctx, draft)
		rig.Must(t, err)
		item, err := draft.Item(receipts[0])
		rig.Must(t, err)
		rig.Must(t, sys.Posts.Delete(ctx, item.ID))
		if late {
			live(1) // the mirror hears of the delete first
		}
		if mirror.Cache().Offer(item.Post); live(item.ID) {
			t.Errorf("a deleted post shows (offered late: %t)", late)
		}
	}
}

func TestARecentSetLoadedWhileAReadWaitsIsNotLoadedAgain(t *testing.T) {
	t.Parallel()
	sys, ctx := rig.New(t).Open(), t.Context()
	receipts, err := sys.Posts.Publish(ctx, store.Draft{Author: "ana", Body: "x"})
	rig.Must(t, err)
	v, err := store.NewMirror(sys.Posts, sys.Metrics).Vouch(ctx, "")
	rig.Must(t, err)
	authors := []ids.User{receipts[0].Author}
	runs, err := v.Recent(ctx, authors, func(_ context.Context, query func() error) error {
		_, err := v.Recent(ctx, authors, func(_ context.Context, ahead func() error) error { return ahead() })
		rig.Must(t, err)
		sys.DB.Close() // so that any further query fails
		return query()
	})
	rig.Must(t, err)
	if diff := cmp.Diff([]store.Run{{IDs: []ids.Post{receipts[0].ID}}}, runs); diff != "" {
		t.Error(diff)
	}
}
