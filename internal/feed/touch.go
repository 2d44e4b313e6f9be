package feed

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/share"
)

const (
	upkeepTimeout = 10 * time.Second
	// touchBackoff is how long visits go unrecorded after Postgres has refused one.
	touchBackoff = time.Second
)

// Touch records a reader's visit, and returns them as they then are. An inactive one is active again,
// unless that takes long or fails, as when Postgres is read-only. They are then served from Postgres.
func (s *Service) Touch(ctx context.Context, reader graph.Reader) graph.Reader {
	if reader.ID == 0 || reader.Active && reader.Idle < s.deps.Graph.TouchEvery() {
		return reader
	}
	if failed := s.touchFailed.Load(); failed != nil && time.Since(*failed) < touchBackoff {
		return reader
	}
	id := reader.ID
	wait := s.startUpkeep(ctx, fmt.Sprint("touch ", id, reader.Version), func(ctx context.Context) error {
		err := s.deps.Graph.Touch(ctx, id)
		if err != nil {
			s.touchFailed.Store(new(time.Now()))
			s.deps.Log.Warn("cannot record readers' visits", zap.Error(err))
		}
		return err
	})
	if !reader.Active && reader.Following <= s.opts.QuickReturn && wait() == nil {
		reader.Active = true
		reader.Version++
	}
	return reader
}

// startUpkeep starts work behind the gate, unless the same is under way, and returns a way to wait
// for it. The work outlives the request, since others may be waiting too.
func (s *Service) startUpkeep(ctx context.Context, key string, work func(context.Context) error) (wait func() error) {
	done := s.upkeep.DoChan(key, func() (any, error) {
		ctx, cancel := context.WithTimeout(share.AsUpkeep(context.WithoutCancel(ctx)), upkeepTimeout)
		defer cancel()
		return nil, s.gate(ctx, func() error { return work(ctx) })
	})
	return func() error {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case result := <-done:
			return result.Err
		}
	}
}
