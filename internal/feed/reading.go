package feed

import (
	"context"
	"slices"
	"sort"

	"github.com/fanline/fanline/internal/graph"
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
	v, err := s.lookUp(ctx, name)
	if err != nil {
		return nil, err
	}
	r := &reading{Service: s, Voucher: v, floor: v.Newest}
	if v.Reader.ID == 0 {
		return r, nil
	}
	if touch {
		s.touch(ctx, &r.Reader)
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
	view, err := s.view(ctx, v.Reader.ID)
	r.sources, r.hidden = view.Sources, view.Hidden
	return r, err
}

// view reads a reader's edges from Postgres. An unknown reader has none.
func (s *Service) view(ctx context.Context, reader ids.User) (view graph.View, err error) {
	if reader == 0 {
		return view, nil
	}
	err = s.gate(ctx, func() error {
		view, err = s.graph.View(ctx, reader)
		return err
	})
	return view, err
}

// addRuns merges the timeline, if there is one, with the recent set of each author it may lack.
func (r *reading) addRuns(ctx context.Context) error {
	if r.built == nil {
		return nil
	}
	if r.OnRead != nil {
		r.OnRead(r.Reader.ID)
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

// addUnsettled is addRuns for a read of the posts above after that may not lag. The mirror supplies
// those that may still be on their way or, if it has not kept them all, Postgres supplies everything.
func (r *reading) addUnsettled(ctx context.Context, after ids.Post) error {
	if r.built == nil || r.UnsettledFloor > max(r.Settled, after) {
		r.floor = r.Newest
		return nil
	}
	err := r.addRuns(ctx)
	var run store.Run
	first := sort.Search(len(r.Unsettled), func(i int) bool { return r.Unsettled[i].ID > after })
	for _, post := range r.Unsettled[first:] {
		if ids.Has(r.sources, post.Author) {
			run.IDs = append(run.IDs, post.ID)
		}
	}
	r.runs = append(r.runs, run)
	return err
}

// between returns the newest n candidates in (after, before), newest first, or all that there are.
func (r *reading) between(ctx context.Context, after, before ids.Post, n int) ([]ids.Post, error) {
	before = min(before, r.Newest+1)
	candidates := r.newest(max(after, r.floor), before, n)
	if len(candidates) == n {
		return candidates, nil
	}
	deeper, err := r.pull(ctx, after, min(before, r.floor+1), n-len(candidates))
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

// newest returns the n highest distinct cached ids in (after, before), highest first. Read from
// their ends the sources are nearly sorted, so almost every id is either appended or passed over.
func (r *reading) newest(after, before ids.Post, n int) []ids.Post {
	top := make([]ids.Post, 0, min(n+1, 64))
	keep := func(id ids.Post) {
		if len(top) == 0 || id < top[len(top)-1] {
			top = append(top, id)
		} else if at := sort.Search(len(top), func(i int) bool { return top[i] <= id }); top[at] != id {
			top = slices.Insert(top, at, id)
		}
		if len(top) >= n {
			top, after = top[:n], top[n-1]
		}
	}
	for i := len(r.pushed)/8 - 1; i >= 0; i-- {
		if id := ids.At[ids.Post](r.pushed, i); id > after && id < before {
			keep(id)
		}
	}
	for _, run := range r.runs {
		for i := len(run.IDs) - 1; i >= 0 && run.IDs[i] > after; i-- {
			if run.IDs[i] < before {
				keep(run.IDs[i])
			}
		}
	}
	return top
}

func without(set, others []ids.User) []ids.User {
	return slices.DeleteFunc(slices.Clone(set), func(user ids.User) bool { return ids.Has(others, user) })
}

func union(a, b []ids.User) []ids.User {
	if len(b) == 0 || slices.Equal(a, b) {
		return a
	}
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
