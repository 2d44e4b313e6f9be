package feed

import (
	"context"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/store/cache"
	"github.com/fanline/fanline/internal/store/timeline"
)

// Reading is one viewer's feed as of one snapshot.
type Reading struct {
	Snapshot cache.Snapshot
	View     graph.View         // only its Sources and Hidden
	Timeline *timeline.Timeline // nil if the reading does without one

	service *Service
	cached  cachedIDs
}

// Mode says how a reading is begun.
type Mode struct {
	Touch  bool // count it as the viewer's visit
	Strong bool // leave the timeline alone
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

// Begin takes a snapshot and loads the viewer's edges: from their timeline, which it builds if it
// is cold, or failing that from Postgres.
func (s *Service) Begin(ctx context.Context, access Access, mode Mode) (*Reading, error) {
	snapshot, err := s.Snapshot(ctx, access)
	if err != nil {
		return nil, err
	}
	if mode.Touch {
		snapshot.Reader = s.Touch(ctx, snapshot.Reader)
	}
	r := s.ReadingOf(snapshot, graph.View{})
	if snapshot.Reader.Active && !mode.Strong {
		if r.Timeline, err = s.timeline(ctx, &r.Snapshot); err != nil {
			return nil, err
		}
	}
	if r.Timeline != nil {
		r.View = graph.View{Sources: r.Timeline.Sources, Hidden: r.Timeline.Hidden}
		return r, nil
	}
	r.View, err = s.LoadView(ctx, snapshot.Reader)
	return r, err
}

// ReadingOf returns a reading that has no timeline, for a caller who has the edges already.
func (s *Service) ReadingOf(snapshot cache.Snapshot, view graph.View) *Reading {
	return &Reading{Snapshot: snapshot, View: view, service: s, cached: noCachedIDs}
}

// LoadView reads a reader's edges from Postgres. An unknown reader has none.
func (s *Service) LoadView(ctx context.Context, reader graph.Reader) (view graph.View, err error) {
	if reader.ID == 0 {
		return view, nil
	}
	err = s.gate(ctx, func() error {
		view, err = s.deps.Graph.View(ctx, reader)
		return err
	})
	return view, err
}
