package live

import (
	"context"
	"sync"
	"time"

	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/platform/wake"
)

// streamPoll is how often the cache looks for new posts while anyone listens.
const streamPoll = 15 * time.Millisecond

// Run keeps the cache current until ctx ends: often while streams are open, and otherwise just
// enough that a quiet spell does not leave it too far behind.
func (s *Service) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() {
		for wake.Sleep(ctx, max(s.opts.CheckEvery, streamPoll), nil) {
			s.wakeStale(ctx)
		}
	})
	for wait := time.Duration(0); wake.Sleep(ctx, wait, s.hub.first); {
		wait = time.Second
		if _, err := s.deps.Cache.Refresh(ctx, feed.Nobody); err == nil && s.hub.listening() { // reads report failures
			wait = streamPoll
		}
	}
}

// wakeStale wakes the streams whose reader has changed, or is due to be marked active again.
func (s *Service) wakeStale(ctx context.Context) {
	listeners := s.hub.listeners()
	if len(listeners) == 0 {
		return
	}
	names := make([]string, len(listeners))
	for i, l := range listeners {
		names[i] = l.subscription.key.name
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	readers, _ := s.deps.Graph.Readers(ctx, names) // on a failure, the next round will do
	for i, now := range readers {
		if !now.Same(listeners[i].reader) || now.Idle >= s.deps.Graph.TouchEvery() {
			listeners[i].ready.Send()
		}
	}
}
