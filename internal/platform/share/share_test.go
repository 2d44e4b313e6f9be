package share_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/share"
)

func user(name string) share.Holder { return share.Holder{Kind: share.User, Name: name} }

func take(t *testing.T, pool *share.Pool, holder share.Holder, amount int64) *share.Hold {
	t.Helper()
	hold, err := pool.Take(t.Context(), holder, amount)
	if err != nil {
		t.Errorf("%v was refused %d: %v", holder, amount, err)
	}
	return &hold
}

func TestARefusalSaysWhoseFaultItIs(t *testing.T) {
	pool := share.NewPool(share.Limit{Most: 2}, share.Limit{Most: 3})
	refused := func(holder share.Holder, kind fault.Kind) {
		t.Helper()
		if _, err := pool.Take(t.Context(), holder, 1); !fault.Is(err, kind) {
			t.Errorf("%v got %#v, want kind %d", holder, err, kind)
		}
	}
	anas := take(t, pool, user("ana"), 2)
	refused(user("ana"), fault.TooMany)
	bos := take(t, pool, user("bo"), 1)
	refused(user("bo"), fault.Busy)

	// Neither a refusal nor a second Release changes what is left.
	anas.Release()
	anas.Release()
	bos.Release()
	take(t, pool, user("bo"), 2)
	take(t, pool, share.Holder{}, 1)
	refused(share.Holder{}, fault.Busy)
}

func TestAnOversizeAmountIsGrantedAlone(t *testing.T) {
	pool := share.NewPool(share.Limit{Most: 2}, share.Limit{Most: 10})
	take(t, pool, user("ana"), 9)
	if _, err := pool.Take(t.Context(), user("bo"), 2); !fault.Is(err, fault.Busy) {
		t.Errorf("the total counted less than was taken: %#v", err)
	}
}

func TestAHoldersQueueDoesNotDelayAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := share.Limit{Most: 1, Wait: time.Hour}
		pool := share.NewPool(limit, limit)
		served := make(chan string, 11)
		for _, name := range append(slices.Repeat([]string{"hog"}, 10), "bo") {
			go func() {
				defer take(t, pool, user(name), 1).Release()
				served <- name
				time.Sleep(time.Second)
			}()
			synctest.Wait()
		}
		if first, second := <-served, <-served; first != "hog" || second != "bo" {
			t.Errorf("served %s and then %s, want hog and then bo", first, second)
		}
		time.Sleep(time.Minute) // the rest finish
	})
}

func TestACallerWhoLeavesIsNotRefused(t *testing.T) {
	pool := share.NewPool(share.Limit{Most: 1, Wait: time.Hour}, share.Limit{})
	take(t, pool, user("ana"), 1)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := pool.Take(ctx, user("ana"), 1); !errors.Is(err, context.Canceled) {
		t.Errorf("got %#v", err)
	}
}
