// Package batch lets concurrent callers share one round trip.
package batch

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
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
	// Spare is how many full groups may run beside that one, instead of waiting for it.
	Spare int

	mu      sync.Mutex
	waiting []*group[In, Out]
	runners int
	shared  atomic.Bool // the last group had several calls
}

type group[In, Out any] struct {
	ins  []In
	outs []Out
	err  error
	done chan struct{}
}

// Do adds in to the next group and waits for its answer. A caller who finds the Batcher idle runs
// the group, to its end, since waking another thread would cost as much as the round trip.
func (b *Batcher[In, Out]) Do(ctx context.Context, in In) (out Out, err error) {
	b.mu.Lock()
	if len(b.waiting) == 0 || len(b.waiting[len(b.waiting)-1].ins) >= b.Max {
		b.waiting = append(b.waiting, &group[In, Out]{done: make(chan struct{}), err: errPanicked})
	}
	g := b.waiting[len(b.waiting)-1]
	index := len(g.ins)
	g.ins = append(g.ins, in)
	leads := b.runners == 0 || len(g.ins) == b.Max && b.runners <= b.Spare
	if leads {
		b.runners++
	}
	b.mu.Unlock()

	if leads {
		b.lead()
	}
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

// errPanicked is a group's error until its Run returns, since a caller who runs it may survive a panic.
var errPanicked = errors.New("a shared call panicked")

// lead runs the oldest group, and leaves those behind it to another goroutine.
func (b *Batcher[In, Out]) lead() {
	defer func() {
		if b.goOn() {
			go b.drain()
		}
	}()
	b.runOldest()
}

func (b *Batcher[In, Out]) drain() {
	for more := true; more; more = b.goOn() {
		b.runOldest()
	}
}

// goOn reports whether a runner is still needed. The last one stays while any call waits.
func (b *Batcher[In, Out]) goOn() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiting) > 0 && (b.runners == 1 || len(b.waiting[0].ins) == b.Max) {
		return true
	}
	b.runners--
	return false
}

func (b *Batcher[In, Out]) runOldest() {
	if b.shared.Load() {
		runtime.Gosched() // callers who are ready to run join this group, not the next
	}
	g := b.take()
	if g == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), b.Timeout)
	defer cancel()
	defer close(g.done)
	b.shared.Store(len(g.ins) > 1)
	if g.outs, g.err = b.Run(ctx, g.ins); ctx.Err() != nil && g.err != nil {
		b.shed(g.err)
	}
}

func (b *Batcher[In, Out]) take() (g *group[In, Out]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiting) > 0 {
		g, b.waiting[0], b.waiting = b.waiting[0], nil, b.waiting[1:]
	}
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
