package feed

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/singleflight"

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
	recorded := s.recordVisit(ctx, reader)
	if reader.Active || reader.Following > s.opts.QuickReturn {
		return reader
	}
	select {
	case <-ctx.Done():
	case result := <-recorded:
		if result.Err == nil {
			reader.Active = true
			reader.Version++
		}
	}
	return reader
}

// recordVisit starts the write behind the gate, unless it is under way. It outlives the request,
// since others may be waiting too.
func (s *Service) recordVisit(ctx context.Context, reader graph.Reader) <-chan singleflight.Result {
	return s.touches.DoChan(fmt.Sprint(reader.ID, " ", reader.Version), func() (any, error) {
		ctx, cancel := context.WithTimeout(share.AsUpkeep(context.WithoutCancel(ctx)), upkeepTimeout)
		defer cancel()
		return nil, s.gate(ctx, func() error {
			err := s.deps.Graph.Touch(ctx, reader.ID)
			if err != nil {
				s.touchFailed.Store(new(time.Now()))
				s.deps.Log.Warn("cannot record readers' visits", zap.Error(err))
			}
			return err
		})
	})
}
