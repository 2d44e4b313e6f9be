package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/share"
	"github.com/fanline/fanline/internal/store"
)

const (
	warmTimeout = 10 * time.Second
	// A reader who follows more than this returns in the background, reading from Postgres meanwhile.
	quickReturn = 2000
	// touchBackoff is how long visits go unrecorded after Postgres has refused one.
	touchBackoff = time.Second
)

// touch records the reader's visit and, unless that takes long or fails, leaves them active.
// A read does without it, as when Postgres is read-only: an inactive reader is served from Postgres.
func (s *Service) touch(ctx context.Context, reader *store.Reader) {
	if reader.Active && reader.Idle < s.graph.TouchEvery() {
		return
	}
	if failed := s.touchFailed.Load(); failed != nil && time.Since(*failed) < touchBackoff {
		return
	}
	id := reader.ID
	wait := s.once(ctx, fmt.Sprint("touch ", id, reader.Version), func(ctx context.Context) error {
		err := s.graph.Touch(ctx, id)
		if err != nil {
			s.touchFailed.Store(new(time.Now()))
			s.log.Warn("cannot record readers' visits", zap.Error(err))
		}
		return err
	})
	if !reader.Active && reader.Following <= quickReturn && wait() == nil {
		reader.Active, reader.Version = true, reader.Version+1
	}
}

// once starts work behind the gate, unless it is already under way, and returns a way to wait for it.
// The work outlives the request, since others may be waiting too.
func (s *Service) once(ctx context.Context, key string, work func(context.Context) error) (wait func() error) {
	done := s.warming.DoChan(key, func() (any, error) {
		ctx, cancel := context.WithTimeout(share.AsUpkeep(context.WithoutCancel(ctx)), warmTimeout)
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

// timeline returns the reader's timeline, rebuilt if it was cold, or nil if Redis cannot supply one.
func (r *reading) timeline(ctx context.Context) (*store.Timeline, error) {
	if t, _ := r.warmTimeline(ctx); t != nil { // failures are the watcher's to report
		r.countTimelines(1, 0)
		return t, nil
	}
	r.countTimelines(0, 1)
	if !r.trustsRedis() {
		return nil, nil
	}
	if err := r.once(ctx, fmt.Sprint("rebuild ", r.Reader.ID, r.Reader.Version, r.Epoch), r.rebuild)(); errors.Is(err, errLeftCold) {
		r.log.Debug("reading from Postgres", zap.Error(err))
	} else if err != nil {
		return nil, err
	}
	// A shared rebuild may have begun before this read, so its own result could be too old.
	t, _ := r.warmTimeline(ctx)
	return t, nil
}

func (r *reading) trustsRedis() bool { return r.Redis != 0 && r.timelines.Identity() == r.Redis }

// warmTimeline returns nil for a timeline that is cold, or in a Redis that cannot be trusted.
func (r *reading) warmTimeline(ctx context.Context) (*store.Timeline, error) {
	if !r.trustsRedis() {
		return nil, nil
	}
	// Trust is checked again, as the read may have reconnected.
	t, err := r.timelines.Get(ctx, r.Reader.ID)
	if t == nil || t.Epoch != r.Epoch || t.Version < r.Reader.Version || !r.trustsRedis() {
		return nil, err
	}
	return t, nil
}

// errLeftCold marks trouble with Redis, which a read can do without.
var errLeftCold = errors.New("the timeline stays cold")

// rebuild opens, queries and fills, in that order: a post is then either old enough for the query
// or pushed after the opening.
func (r *reading) rebuild(ctx context.Context) error {
	token, err := r.timelines.Open(ctx, r.Reader.ID)
	if err != nil {
		return fmt.Errorf("%w: %w", errLeftCold, err)
	}
	view, err := r.graph.View(ctx, r.Reader.ID)
	if err != nil {
		return err
	}
	t := &store.Timeline{
		Stamp:   store.Stamp{Epoch: r.Epoch, Version: view.Version, Change: r.Change},
		Sources: view.Sources,
		Pulled:  union(view.Unpushed, r.PulledSince(view.Sources, r.Change)),
		Hidden:  view.Hidden,
	}
	found, err := r.posts.Pull(ctx, without(t.Sources, t.Pulled), 0, ids.MaxPost, r.cfg.TimelineCap+1)
	if err != nil {
		return err
	}
	slices.Reverse(found)
	if len(found) > r.cfg.TimelineCap {
		t.Log.Floor, found = found[0], found[1:]
	}
	t.Log.Packed = ids.Pack(nil, found...)
	r.metrics.Rebuilds.Inc()
	if err := r.timelines.Fill(ctx, r.Reader.ID, token, t); err != nil {
		return fmt.Errorf("%w: %w", errLeftCold, err)
	}
	return nil
}
