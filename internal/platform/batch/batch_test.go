package batch

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestCallersWhoArriveDuringARunShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs atomic.Int32
		release := make(chan struct{})
		b := Batcher[int, int]{Timeout: time.Hour, Max: 4, Run: func(_ context.Context, group []int) ([]int, error) {
			runs.Add(1)
			<-release
			return group, nil
		}}
		var callers sync.WaitGroup
		for i := range 9 {
			callers.Go(func() {
				if got, err := b.Do(t.Context(), i); got != i || err != nil {
					t.Errorf("caller %d got %d, %v", i, got, err)
				}
			})
			synctest.Wait()
		}
		close(release)
		callers.Wait()
		if runs.Load() != 3 {
			t.Errorf("%d runs, want the first caller alone and two full groups", runs.Load())
		}
	})
}

func TestATimeoutFailsThoseQueuedBehindIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Batcher[int, int]{Timeout: time.Second, Max: 1, Run: func(ctx context.Context, _ []int) ([]int, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}}
		start := time.Now()
		var callers sync.WaitGroup
		for i := range 5 {
			callers.Go(func() {
				if _, err := b.Do(t.Context(), i); err == nil || time.Since(start) != time.Second {
					t.Errorf("caller %d got %v after %v, want a failure after one timeout", i, err, time.Since(start))
				}
			})
		}
		callers.Wait()
	})
}

func TestAPanicInACallersRunDoesNotStopTheNext(t *testing.T) {
	b := Batcher[int, int]{Timeout: time.Hour, Max: 1, Run: func(_ context.Context, group []int) ([]int, error) {
		return []int{6 / group[0]}, nil
	}}
	func() {
		defer func() { _ = recover() }() // as net/http does
		_, err := b.Do(t.Context(), 0)
		t.Errorf("got %v, want a panic", err)
	}()
	if got, err := b.Do(t.Context(), 2); got != 3 || err != nil {
		t.Errorf("got %d, %v; want 3", got, err)
	}
}

func TestOnlyFullGroupsRunBesideASlowOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs atomic.Int32
		release := make(chan struct{})
		b := Batcher[int, int]{Timeout: time.Hour, Max: 2, Spare: 1, Run: func(_ context.Context, group []int) ([]int, error) {
			runs.Add(1)
			<-release
			return group, nil
		}}
		var callers sync.WaitGroup
		for i, want := range []int32{1, 1, 2, 2, 2, 2} {
			callers.Go(func() {
				if got, err := b.Do(t.Context(), i); got != i || err != nil {
					t.Errorf("caller %d got %d, %v", i, got, err)
				}
			})
			if synctest.Wait(); runs.Load() != want {
				t.Errorf("after caller %d, %d groups are running, want %d", i, runs.Load(), want)
			}
		}
		close(release)
		callers.Wait()
	})
}
