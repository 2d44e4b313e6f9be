package feed

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store/cache"
	"github.com/fanline/fanline/internal/store/timeline"
)

// timeline returns the reader's timeline, rebuilt if it was cold, or nil if Redis cannot supply one.
func (s *Service) timeline(ctx context.Context, snapshot *cache.Snapshot) (*timeline.Timeline, error) {
	if t, _ := s.WarmTimeline(ctx, snapshot); t != nil { // timeline.Store's Watch reports failures
		s.countTimelines(1, 0)
		return t, nil
	}
	s.countTimelines(0, 1)
	if !s.trustsRedis(snapshot) {
		return nil, nil
	}
	shared := *snapshot // the rebuild may outlive this read
	key := fmt.Sprint("rebuild ", shared.Reader.Feed, shared.Reader.Version, shared.Position.History())
	err := s.startUpkeep(ctx, key, func(ctx context.Context) error { return s.Rebuild(ctx, &shared) })()
	if errors.Is(err, errLeftCold) {
		s.deps.Log.Debug("reading from Postgres", zap.Error(err))
	} else if err != nil {
		return nil, err
	}
	// A shared rebuild may have begun before this read, so its own result could be too old.
	t, _ := s.WarmTimeline(ctx, snapshot)
	return t, nil
}

func (s *Service) trustsRedis(snapshot *cache.Snapshot) bool {
	return snapshot.TrustsRedis(s.deps.Timelines.Identity())
}

// WarmTimeline returns the timeline of the snapshot's reader, or nil if it is cold or in a Redis
// that cannot be trusted.
func (s *Service) WarmTimeline(ctx context.Context, snapshot *cache.Snapshot) (*timeline.Timeline, error) {
	if !s.trustsRedis(snapshot) {
		return nil, nil
	}
	t, err := s.deps.Timelines.Get(ctx, snapshot.Reader.Feed)
	// Trust is checked again, as Get may have reconnected.
	if t == nil || !snapshot.Accepts(t.Stamp) || !s.trustsRedis(snapshot) {
		return nil, err
	}
	return t, nil
}

// errLeftCold marks trouble with Redis, which a read can do without.
var errLeftCold = errors.New("the timeline stays cold")

// Rebuild builds the timeline of the snapshot's reader afresh. It begins, queries and fills, in that
// order: each post is then either old enough for the query, or pushed after the beginning.
func (s *Service) Rebuild(ctx context.Context, snapshot *cache.Snapshot) error {
	feed := snapshot.Reader.Feed
	token, err := s.deps.Timelines.Begin(ctx, feed)
	if err != nil {
		return fmt.Errorf("%w: %w", errLeftCold, err)
	}
	view, err := s.deps.Graph.View(ctx, snapshot.Reader)
	if err != nil {
		return err
	}
	t := &timeline.Timeline{Stamp: snapshot.Stamp(view.Version), Sources: view.Sources, Hidden: view.Hidden}
	t.Merged = ids.Union(view.Unpushed, snapshot.InPullTierSince(t.Stamp, view.Sources))
	found, err := s.deps.Posts.Newest(ctx, ids.Without(t.Sources, t.Merged), 0, ids.MaxPost, s.opts.TimelineCap+1)
	if err != nil {
		return err
	}
	slices.Reverse(found)
	if len(found) > s.opts.TimelineCap {
		t.Entries.Floor, found = found[0], found[1:]
	}
	t.Entries.Packed = ids.Pack(nil, found...)
	s.deps.Metrics.Rebuilds.Inc()
	if err := s.deps.Timelines.Fill(ctx, feed, token, t); err != nil {
		return fmt.Errorf("%w: %w", errLeftCold, err)
	}
	return nil
}
