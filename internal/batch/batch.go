// Package batch lets concurrent callers share one round trip.
package batch

import (
	"context"
	"runtime"
	"sync"
	"time"
)

// Batcher runs calls in groups, one group at a time. A group is whoever arrived while
// the last one ran. It always starts after each of its calls was made, so none gets an older answer.
type Batcher[In, Out any] struct {
	// Run answers one group, with an Out for each In.
	Run func(ctx context.Context, group []In) ([]Out, error)
	// Timeout bounds a Run, which outlives callers who give up.
	Timeout time.Duration
	// Max bounds a group's size.
	Max int
	// Gather, if set, holds back a group of several for as long as it grows in each such period.
	Gather time.Duration

	mu      sync.Mutex
	waiting []*group[In, Out]
	running bool
}

type group[In, Out any] struct {
	ins  []In
	outs []Out
	err  error
	done chan struct{}
}

// Do adds in to the next group and waits for its answer.
func (b *Batcher[In, Out]) Do(ctx context.Context, in In) (out Out, err error) {
	b.mu.Lock()
	if len(b.waiting) == 0 || len(b.waiting[len(b.waiting)-1].ins) >= b.Max {
		b.waiting = append(b.waiting, &group[In, Out]{done: make(chan struct{})})
	}
	g := b.waiting[len(b.waiting)-1]
	index := len(g.ins)
	g.ins = append(g.ins, in)
	if !b.running {
		b.running = true
		go b.drain()
	}
	b.mu.Unlock()

	select {
	case <-ctx.Done():
		return out, ctx.Err()
	case <-g.done:
		if g.err != nil {
			return out, g.err
		}
		return g.outs[index], nil
	}
}

func (b *Batcher[In, Out]) drain() {
	for g := b.next(); g != nil; g = b.next() {
		ctx, cancel := context.WithTimeout(context.Background(), b.Timeout)
		g.outs, g.err = b.Run(ctx, g.ins)
		if ctx.Err() != nil && g.err != nil {
			b.shed(g.err)
		}
		cancel()
		close(g.done)
	}
}

func (b *Batcher[In, Out]) next() *group[In, Out] {
	runtime.Gosched() // callers who are ready to run join this group, not the next
	b.mu.Lock()
	defer b.mu.Unlock()
	for size := 1; b.Gather > 0 && len(b.waiting) == 1 && len(b.waiting[0].ins) > size; {
		size = len(b.waiting[0].ins)
		b.mu.Unlock()
		time.Sleep(b.Gather)
		b.mu.Lock()
	}
	if len(b.waiting) == 0 {
		b.running = false
		return nil
	}
	g := b.waiting[0]
	b.waiting[0], b.waiting = nil, b.waiting[1:]
	return g
}

// shed fails those who queued behind a timeout, so that a stalled server builds no backlog here.
func (b *Batcher[In, Out]) shed(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, g := range b.waiting {
		g.err = err
		close(g.done)
	}
	b.waiting = nil
}
