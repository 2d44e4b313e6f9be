package main

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/fanline/fanline/internal/dev/synth"
)

// request is a post or a read, due at a fraction of the round's length.
type request struct {
	user user
	post bool
	due  float64
}

// picker chooses one of n ranks.
type picker func(rng *rand.Rand, n int) int

var (
	zipf picker = synth.Zipf
	even picker = (*rand.Rand).IntN
)

// mix sends evenly spaced requests, of which the given share are posts.
func mix(choose picker, posts float64) load {
	return func(ctx context.Context, t *trial) error {
		w, requests := t.world, make([]request, t.mixSize())
		for i := range requests {
			r := request{user: w.readers[choose(t.rng, len(w.readers))], due: float64(i) / float64(len(requests))}
			if t.rng.Float64() < posts/(1-1.0/frequentEvery) {
				r.user, r.post = w.authors[choose(t.rng, len(w.authors))], true
			}
			requests[i] = r
		}
		return t.play(ctx, requests)
	}
}

// replay turns each message of the trace into a post by its sender and a read by
// its recipient. Each round takes the next stretch, sped up to the round's length.
func replay(ctx context.Context, t *trial) error {
	trace := t.world.trace
	n := min(len(trace), t.mixSize()/2+1)
	stretches := len(trace) / n
	first := ((t.round+int(t.seed%1e6))%stretches + stretches) % stretches * n
	trace = trace[first : first+n]
	var requests []request
	for _, m := range trace {
		due := float64(m.at-trace[0].at) / float64(trace[n-1].at-trace[0].at+1)
		requests = append(requests, request{m.Author, true, due}, request{m.Follower, false, due})
	}
	return t.play(ctx, requests)
}

// mixSize is about two seconds' requests.
func (t *trial) mixSize() int { return t.share(cmp.Or(2*t.rate, 16_000)) }

// frequentEvery is how often a request gives way to a read by the first reader,
// so that every mix has a frequent reader to time. It is odd so that in a trace
// it displaces posts and reads alike.
const frequentEvery = 11

// play sends each request when it is due, or as soon after as a connection is
// free, and measures CPU until the posts are delivered.
func (t *trial) play(ctx context.Context, requests []request) error {
	var length float64
	if t.rate > 0 {
		length = float64(len(requests)) / float64(t.rate) * float64(time.Second)
	}
	times := make([]time.Duration, (len(requests)+frequentEvery-1)/frequentEvery)
	seconds, err := t.timed(func() (int, error) {
		began := time.Now()
		if err := parallel(len(requests), t.connections, func(i int) (err error) {
			r := requests[i]
			time.Sleep(time.Until(began.Add(time.Duration(r.due * length))))
			switch {
			case i%frequentEvery == 0:
				times[i/frequentEvery], err = t.read(t.world.readers[0])
			case r.post:
				_, err = t.publish(r.user)
			default:
				_, err = t.read(r.user)
			}
			return err
		}); err != nil {
			return 0, err
		}
		return len(requests), t.drain(ctx)
	})
	if err != nil {
		return err
	}
	t.record(totalCPU, t.sample.systemCPU())
	t.record(frequentP99, percentile(times, 99))
	t.record(requestRate, float64(len(requests))/seconds)
	return nil
}
