package feed

import (
	"context"
	"slices"

	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/store"
)

// reading is one reader's feed as of one voucher.
type reading struct {
	*Service
	store.Voucher
	sources, hidden []ids.User
	// Above floor, pushed and runs hold every delivered post by the sources. At or below it, Postgres is asked.
	pushed []byte
	runs   []store.Run
	floor  ids.Post
	built  *store.Timeline // nil if the reader has no usable timeline
}

// begin vouches for a reader and loads their edges, from their timeline where allowed.
// Until addRuns is called, every candidate comes from Postgres.
func (s *Service) begin(ctx context.Context, name string, touch, cached bool) (*reading, error) {
	v, err := s.mirror.Vouch(ctx, name)
	if err != nil {
		return nil, err
	}
	r := &reading{Service: s, Voucher: v, floor: v.Newest}
	if v.Reader.ID == 0 {
		return r, nil
	}
	if touch {
		if err := s.touch(ctx, &r.Reader); err != nil {
			return nil, err
		}
	}
	if cached && r.Reader.Active {
		if r.built, err = r.timeline(ctx); err != nil {
			return nil, err
		}
	}
	if r.built != nil {
		r.sources, r.hidden = r.built.Sources, r.built.Hidden
		return r, nil
	}
	return r, s.gate(ctx, func() error {
		view, err := s.graph.View(ctx, v.Reader.ID)
		r.sources, r.hidden = view.Sources, view.Hidden
		return err
	})
}

// addRuns merges the timeline, if there is one, with the recent set of each author it may lack.
func (r *reading) addRuns(ctx context.Context) error {
	if r.built == nil {
		return nil
	}
	return r.useRuns(ctx, r.unlogged(), r.built.Log)
}

// unlogged returns the sources whose posts the timeline may lack.
func (r *reading) unlogged() []ids.User {
	return union(r.built.Pulled, r.PulledSince(r.sources, r.built.Change))
}

func (r *reading) useRuns(ctx context.Context, authors []ids.User, log store.Log) (err error) {
	r.runs, err = r.Recent(ctx, authors, r.gate)
	r.pushed, r.floor = log.Packed, log.Floor
	for _, run := range r.runs {
		r.floor = max(r.floor, run.Floor)
	}
	r.floor = min(r.floor, r.Newest)
	return err
}

// older returns the next n candidates below before, newest first, or all that are left.
func (r *reading) older(ctx context.Context, before ids.Post, n int) ([]ids.Post, error) {
	before = min(before, r.Newest+1)
	candidates := r.newest(before, n)
	if len(candidates) == n || r.floor == 0 {
		return candidates, nil
	}
	deeper, err := r.pull(ctx, 0, min(before, r.floor+1), n-len(candidates))
	return append(candidates, deeper...), err
}

func (r *reading) pull(ctx context.Context, after, before ids.Post, n int) (found []ids.Post, err error) {
	if len(r.sources) == 0 || after+1 >= before {
		return nil, nil
	}
	err = r.gate(ctx, func() error {
		found, err = r.posts.Pull(ctx, r.sources, after, before, n)
		return err
	})
	return found, err
}

// newest returns the n highest distinct cached ids below before, highest first. Its sources are
// nearly sorted, so almost every id is either appended or never seen.
func (r *reading) newest(before ids.Post, n int) []ids.Post {
	top := make([]ids.Post, 0, n+1)
	r.scan(r.floor, before, func(id ids.Post) ids.Post {
		at := len(top)
		for at > 0 && top[at-1] < id {
			at--
		}
		if at == 0 || top[at-1] != id {
			top = slices.Insert(top, at, id)
		}
		if len(top) < n {
			return r.floor
		}
		top = top[:n]
		return top[n-1]
	})
	return top
}

// scan visits the cached ids in (after, before), each source from its end. A visit returns the new after.
func (r *reading) scan(after, before ids.Post, visit func(ids.Post) ids.Post) {
	for i := len(r.pushed)/8 - 1; i >= 0; i-- {
		if id := ids.At[ids.Post](r.pushed, i); id > after && id < before {
			after = visit(id)
		}
	}
	for _, run := range r.runs {
		for i := len(run.IDs) - 1; i >= 0 && run.IDs[i] > after; i-- {
			if run.IDs[i] < before {
				after = visit(run.IDs[i])
			}
		}
	}
}

func union(a, b []ids.User) []ids.User {
	if len(b) == 0 || slices.Equal(a, b) {
		return a
	}
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
