package main

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// load drives one trial and records its figures.
type load func(context.Context, *trial) error

// waves has up to 3,000 authors post once each, n times. Each wave drains before
// the next, so no two pending posts have the same author.
func waves(n int) load {
	return func(ctx context.Context, t *trial) error {
		batches := make([][]user, t.share(n))
		for i := range batches {
			batches[i] = pick(t.rng, t.world.authors, 3000)
		}
		return t.deliverBatches(ctx, batches...)
	}
}

func burst(ctx context.Context, t *trial) error {
	return t.deliverBatches(ctx, slices.Repeat(pick(t.rng, t.world.authors, 1), t.share(500)))
}

func (t *trial) deliverBatches(ctx context.Context, batches ...[]user) error {
	var posts, deliveries int
	seconds, err := t.timed(func() (int, error) {
		for _, authors := range batches {
			n, err := t.deliver(ctx, authors)
			if err != nil {
				return 0, err
			}
			posts, deliveries = posts+len(authors), deliveries+n
		}
		return deliveries, nil
	})
	t.record(deliveryRate, float64(deliveries)/seconds)
	t.record(postRate, float64(posts)/seconds)
	t.record(drainTime, seconds)
	return err
}

// memory measures after deliveries, since a timeline that has been appended to
// and trimmed is larger than a fresh one.
func memory(ctx context.Context, t *trial) error {
	if err := waves(3)(ctx, t); err != nil {
		return err
	}
	used, err := t.host.redisBytes(ctx)
	t.sample = sample{}
	t.record(timelineBytes, float64(used)/float64(len(t.world.readers)))
	return err
}

func pages(_ context.Context, t *trial) error {
	var (
		readers = pick(t.rng, t.world.readers, len(t.world.readers))
		length  = time.Duration(t.scaled(1500)) * time.Millisecond
		next    atomic.Int64
		times   = make([][]time.Duration, t.connections)
	)
	seconds, err := t.timed(func() (int, error) {
		began := time.Now()
		err := parallel(t.connections, t.connections, func(i int) error {
			for times[i] == nil || time.Since(began) < length {
				took, err := t.read(readers[int(next.Add(1))%len(readers)])
				if err != nil {
					return err
				}
				times[i] = append(times[i], took)
			}
			return nil
		})
		return int(next.Load()), err
	})
	if err != nil {
		return err
	}
	t.record(pageRate, float64(next.Load())/seconds)
	t.record(readP99, percentile(slices.Concat(times...), 99))
	return nil
}

// wideReads alternates ordinary and wide readers, one read at a time, while the
// pulled authors go on posting.
func wideReads(ctx context.Context, t *trial) error {
	ordinary := t.world.readers[:len(t.world.readers)-len(t.world.probed)]
	var ordinaryTimes, wideTimes []time.Duration
	for i := range t.scaled(500) {
		if i%50 == 0 {
			if _, err := t.deliver(ctx, pick(t.rng, t.world.authors, 10)); err != nil {
				return err
			}
		}
		ordinaryTime, ordinaryErr := t.read(ordinary[i%len(ordinary)])
		wideTime, wideErr := t.read(t.world.probed[i%len(t.world.probed)])
		if err := errors.Join(ordinaryErr, wideErr); err != nil {
			return err
		}
		ordinaryTimes, wideTimes = append(ordinaryTimes, ordinaryTime), append(wideTimes, wideTime)
	}
	t.record(ordinaryP50, percentile(ordinaryTimes, 50))
	t.record(wideP50, percentile(wideTimes, 50))
	t.record(wideRatio, percentile(wideTimes, 50)/percentile(ordinaryTimes, 50))
	return nil
}

// idle measures CPU with no load at all, then single posts at random moments.
func idle(ctx context.Context, t *trial) error {
	seconds, err := t.timed(func() (int, error) {
		time.Sleep(time.Duration(t.scaled(3)) * time.Second)
		return t.scaled(3), nil
	})
	if err != nil {
		return err
	}
	t.record(idleWorker, t.sample.cpu[worker]*float64(t.scaled(3))/seconds/1e4)
	var times []time.Duration
	for _, author := range pick(t.rng, t.world.authors, t.scaled(21)) {
		time.Sleep(time.Duration(50+t.rng.IntN(200)) * time.Millisecond)
		took, err := t.probe(ctx, author)
		if err != nil {
			return err
		}
		times = append(times, took)
	}
	t.record(visibleP50, percentile(times, 50))
	return t.drain(ctx)
}

// backlog times small posts from the first large post until the last is delivered.
func backlog(ctx context.Context, t *trial) error {
	w := t.world
	authors := make([]user, t.scaled(10_000_000/len(w.audience[w.authors[0]])))
	for i := range authors {
		authors[i] = w.authors[i%len(w.authors)]
	}
	var (
		probers errgroup.Group
		over    atomic.Bool
		mu      sync.Mutex
		times   []time.Duration
	)
	for _, author := range pick(t.rng, w.probed, 4) {
		probers.Go(func() error {
			for {
				took, err := t.probe(ctx, author)
				mu.Lock()
				times = append(times, took)
				mu.Unlock()
				if time.Sleep(40 * time.Millisecond); err != nil || over.Load() {
					return err
				}
			}
		})
	}
	err := t.deliverBatches(ctx, authors)
	over.Store(true)
	if err := errors.Join(err, probers.Wait()); err != nil {
		return err
	}
	t.record(probes, float64(len(times)))
	t.record(visibleP50, percentile(times, 50))
	t.record(visibleP99, percentile(times, 99))
	return t.drain(ctx)
}
