package feed

import (
	"context"
	"errors"
	"math"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/store/cache"
	"github.com/fanline/fanline/internal/store/timeline"
)

// Reading is one viewer's feed as of one snapshot.
type Reading struct {
	Snapshot cache.Snapshot
	View     graph.View
	Timeline *timeline.Timeline // nil if it is cold, or the reading does without one

	partialView bool // View is from a timeline, and has only Sources and Hidden
	service     *Service
	cacheable   bool // its candidates may come from the timeline and recent sets
	usesCaches  bool // and now do
	cached      cachedIDs
}

// Mode says how a reading is begun.
type Mode struct {
	Touch  bool // count it as the viewer's visit
	Strong bool // take ids from Postgres alone
}

// Snapshot is how everything done for a viewer begins. It refuses a token that was signed for an
// earlier holder of their id.
func (s *Service) Snapshot(ctx context.Context, access Access) (cache.Snapshot, error) {
	snapshot, err := s.deps.Cache.Refresh(ctx, access.viewer)
	if err != nil {
		return snapshot, err
	}
	return snapshot, access.principal.CheckErasure(access.viewer, snapshot.Reader.Erased)
}

// Begin takes a snapshot and loads the viewer's edges: from their timeline or, if that is cold or out
// of date, from Postgres. The reading does not wait for the timeline to be put right.
func (s *Service) Begin(ctx context.Context, access Access, mode Mode) (*Reading, error) {
	snapshot, err := s.Snapshot(ctx, access)
	if err != nil {
		return nil, err
	}
	if mode.Touch {
		snapshot.Reader = s.Touch(ctx, snapshot.Reader)
	}
	r := s.ReadingOf(snapshot, graph.View{})
	if r.cacheable = snapshot.Reader.Active && !mode.Strong; !r.cacheable {
		return r, r.loadView(ctx)
	}
	var unread error // timeline.Store's Watch reports failures
	r.Timeline, unread = s.warmTimeline(ctx, &r.Snapshot)
	if r.Timeline == nil {
		s.countTimelines(0, 1)
	} else {
		s.countTimelines(1, 0)
	}
	viewed := r.Timeline
	if viewed == nil {
		viewed = s.deps.Timelines.LastView(snapshot.Reader.Feed)
	}
	if r.partialView = viewed != nil && snapshot.IsCurrent(viewed.Stamp); r.partialView {
		r.View = graph.View{Version: viewed.Stamp.Version, Sources: viewed.Sources, Hidden: viewed.Hidden}
	} else if err := r.loadView(ctx); err != nil {
		return nil, err
	}
	if r.partialView && r.Timeline != nil {
		return r, nil
	}
	// This comes first, so that the refill finds the recent sets loaded.
	if err := r.useCaches(ctx); err != nil {
		return nil, err
	}
	if unread == nil { // or else the timeline may be warm
		s.refillLater(r)
	}
	return r, nil
}

// Inspect begins a reading that has the viewer's edges from Postgres, and their timeline as it stands.
func (s *Service) Inspect(ctx context.Context, access Access) (*Reading, error) {
	snapshot, err := s.Snapshot(ctx, access)
	if err != nil {
		return nil, err
	}
	r := s.ReadingOf(snapshot, graph.View{})
	if snapshot.Reader.Active {
		r.Timeline, err = s.warmTimeline(ctx, &r.Snapshot)
		if err != nil && !errors.Is(err, errUntrusted) && !errors.Is(err, timeline.ErrWentBack) {
			return nil, err
		}
	}
	return r, r.loadView(ctx)
}

// TrustsRedis reports whether this process is talking to the Redis that holds the snapshot's timelines.
func (s *Service) TrustsRedis(snapshot *cache.Snapshot) bool {
	return snapshot.TrustsRedis(s.deps.Timelines.Identity())
}

var errUntrusted = errors.New("this Redis is not known to hold the timelines")

// warmTimeline returns the timeline of the snapshot's reader, or nil if it is cold.
func (s *Service) warmTimeline(ctx context.Context, snapshot *cache.Snapshot) (*timeline.Timeline, error) {
	if !s.TrustsRedis(snapshot) {
		return nil, errUntrusted
	}
	t, err := s.deps.Timelines.Get(ctx, snapshot.Reader.Feed)
	switch {
	case err != nil:
		return nil, err
	case !s.TrustsRedis(snapshot): // Get may have reconnected
		return nil, errUntrusted
	case t == nil || !snapshot.Accepts(snapshot.Reader.Feed, t.Stamp):
		return nil, nil
	}
	return t, nil
}

// ReadingOf returns a reading that has no timeline, for a caller who has the edges already.
func (s *Service) ReadingOf(snapshot cache.Snapshot, view graph.View) *Reading {
	return &Reading{Snapshot: snapshot, View: view, service: s, cached: noCachedIDs}
}

// LoadView reads a reader's edges from Postgres. An unknown reader has none.
func (s *Service) LoadView(ctx context.Context, snapshot cache.Snapshot) (graph.View, error) {
	r := s.ReadingOf(snapshot, graph.View{})
	err := r.loadView(ctx)
	return r.View, err
}

// loadView reads the edges from Postgres, with those that were added since the timeline's.
func (r *Reading) loadView(ctx context.Context) error {
	reader := r.Snapshot.Reader
	if reader.ID == 0 {
		return nil
	}
	return r.service.gate(ctx, func() (err error) {
		r.View, err = r.service.deps.Graph.View(ctx, r.Snapshot.Source(), reader, versionOf(r.Timeline))
		return err
	})
}

// versionOf returns the version after which a follow is new to the timeline, which may be nil.
func versionOf(t *timeline.Timeline) int64 {
	if t == nil {
		return math.MaxInt64
	}
	return t.Stamp.Version
}
