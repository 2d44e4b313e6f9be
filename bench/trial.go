package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	pageSize     = 50
	startTimeout = 30 * time.Second
	drainTimeout = 10 * time.Minute
)

// trial is one round of one scenario on one system.
type trial struct {
	*deployment
	options
	world  *world
	round  int // negative while warming up
	rng    *rand.Rand
	sample sample
}

// scaled returns n times --scale, and at least 1.
func (t *trial) scaled(n int) int { return max(1, int(math.Round(float64(n)*t.scale))) }

// share is scaled for work that is reported as a rate. The sorted
// set does a fifth of it, to take about as long as the others.
func (t *trial) share(n int) int {
	if t.name == zset {
		n /= 5
	}
	return t.scaled(n)
}

func (t *trial) record(m metric, value float64) {
	t.sample.figures = append(t.sample.figures, figure{m, value})
}

// timed runs work, which returns how many units it did, and records the CPU
// time of each. It returns the seconds taken.
func (t *trial) timed(work func() (units int, err error)) (float64, error) {
	before, err := t.host.cpu()
	if err != nil {
		return 0, err
	}
	began := time.Now()
	units, err := work()
	if err != nil {
		return 0, err
	}
	elapsed := time.Since(began)
	after, err := t.host.cpu()
	t.sample.cpu = map[component]float64{}
	for c := range after {
		t.sample.cpu[c] = float64((after[c] - before[c]).Microseconds()) / float64(units)
	}
	return elapsed.Seconds(), err
}

// publish posts as the author, and returns the post's body.
func (t *trial) publish(author user) (string, error) {
	serial := t.model.nextSerial()
	id, err := t.system.post(author, body(serial))
	t.model.add(author, entry{id, serial})
	return body(serial), err
}

// deliver posts once as each author, at full load, and waits for the deliveries,
// which it counts.
func (t *trial) deliver(ctx context.Context, authors []user) (deliveries int, err error) {
	if err := parallel(len(authors), t.connections, func(i int) error {
		_, err := t.publish(authors[i])
		return err
	}); err != nil {
		return 0, err
	}
	for _, author := range authors {
		deliveries += len(t.world.audience[author])
	}
	return deliveries, t.drain(ctx)
}

func (t *trial) drain(ctx context.Context) error {
	return await(ctx, "delivery", drainTimeout, func() (bool, error) {
		done, err := t.system.drained()
		if !done {
			time.Sleep(8 * time.Millisecond) // asking is load too
		}
		return done, err
	})
}

// probe returns the time from sending a post until a follower reads it.
func (t *trial) probe(ctx context.Context, author user) (time.Duration, error) {
	audience, began := t.world.audience[author], time.Now()
	posted, err := t.publish(author)
	if err != nil {
		return 0, err
	}
	err = await(ctx, "a post to show", time.Minute, func() (bool, error) {
		var p page
		err := t.system.home(audience[len(audience)-1], 10, "", &p)
		return slices.Contains(p.Items, item{posted}), err
	})
	return time.Since(began), err
}

// read returns the time that a reader's first page takes.
func (t *trial) read(reader user) (time.Duration, error) {
	began := time.Now()
	err := t.system.home(reader, pageSize, "", nil)
	return time.Since(began), err
}

// checkFeeds compares the feeds of n readers, and the probed ones, with the
// model. It stops short of the cap, where a list trims by order of arrival.
func (t *trial) checkFeeds(n int) error {
	readers := pick(t.rng, t.world.readers, n)
	for _, probed := range t.world.probed {
		if t.world.active[probed] {
			readers = append(readers, probed)
		}
	}
	return parallel(len(readers), 4, func(i int) error { return t.model.check(t.system, readers[i], t.cap*3/4) })
}

// parallel calls do(0) to do(n-1), starting them in order and width at a time,
// until one fails.
func parallel(n, width int, do func(i int) error) error {
	var (
		group errgroup.Group
		next  atomic.Int64
	)
	for range min(n, width) {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := do(i); err != nil {
					next.Store(int64(n))
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// await polls until done. The pause grows with the wait, so it adds about 2% to
// a measured time at most, and little load to a long one.
func await(ctx context.Context, what string, timeout time.Duration, done func() (bool, error)) error {
	for began := time.Now(); ctx.Err() == nil; {
		if ok, err := done(); ok || err != nil {
			return err
		}
		waited := time.Since(began)
		if waited > timeout {
			return fmt.Errorf("waited %s for %s", timeout, what)
		}
		time.Sleep(max(500*time.Microsecond, waited/50))
	}
	return ctx.Err()
}

// percentile returns the value at or below which p percent of the values lie, in milliseconds.
func percentile(times []time.Duration, p int) float64 {
	slices.Sort(times)
	return times[(len(times)*p+99)/100-1].Seconds() * 1000
}
