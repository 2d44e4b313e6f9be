// Package wake lets a loop rest between passes, and be woken early.
package wake

import (
	"context"
	"time"
)

// Signal holds at most one wake-up, so those sent while the loop is busy count as one.
type Signal chan struct{}

// New returns a Signal with no wake-up waiting.
func New() Signal { return make(Signal, 1) }

// Send ends the present or the next Sleep on s. It never blocks.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Sleep waits for d or for early, which may be nil, and reports whether ctx is still going.
func Sleep(ctx context.Context, d time.Duration, early Signal) bool {
	select {
	case <-ctx.Done():
	case <-early:
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
