package transfer

import (
	"cmp"
	"context"
	"io"
	"sync"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/tabular"
)

const (
	// edgeBatch is how many edges go in one transaction, which holds its readers' rows.
	edgeBatch = 25_000
	// lanes is how many batches load at once. A reader keeps to one lane, so they seldom wait for each other.
	lanes = 2
)

// EdgeOptions says which edges a row stands for.
type EdgeOptions struct{ Reverse, Mutual bool }

// Edges loads an edge list. After an error, the batches that were done stay loaded.
func (im *Importer) Edges(ctx context.Context, rel graph.Relation, file io.Reader, opts EdgeOptions) (Report, error) {
	var report Report
	var counting sync.Mutex
	g := graph.New(im.DB, im.Config)
	loader := startLoader(ctx, func(ctx context.Context, batch []graph.Edge) error {
		loaded, err := g.Load(ctx, rel, batch)
		counting.Lock()
		defer counting.Unlock()
		report.Added += loaded.Added
		report.Blocked += loaded.Blocked
		return err
	})
	var failure error
	for row, err := range tabular.Edges(file, tabular.Options{Reverse: opts.Reverse, Detected: func(l tabular.Layout) { report.Layout = l }}) {
		edge := graph.Edge{From: row.From, To: row.To}
		if err == nil {
			err = atLine(row.Line, rel.Check(edge))
		}
		if err != nil {
			failure = report.unreadable(err)
			continue
		}
		loader.add(edge)
		if report.Read++; opts.Mutual {
			loader.add(graph.Edge{From: edge.To, To: edge.From})
			report.Read++
		}
		if loader.failed {
			break
		}
	}
	if err := cmp.Or(loader.finish(), failure); err != nil {
		return report, err
	}
	return report, im.settle(ctx, report.Added, rel.String(), "users", "follower_counts")
}

// loader gathers edges into batches, and loads those while the next are read.
type loader struct {
	group   *errgroup.Group
	stopped <-chan struct{}
	queues  [lanes]chan []graph.Edge
	batches [lanes][]graph.Edge
	failed  bool
}

func startLoader(ctx context.Context, load func(context.Context, []graph.Edge) error) *loader {
	group, ctx := errgroup.WithContext(ctx)
	l := &loader{group: group, stopped: ctx.Done()}
	for lane := range lanes {
		l.queues[lane] = make(chan []graph.Edge, 1)
		group.Go(func() error {
			for batch := range l.queues[lane] {
				if err := load(ctx, batch); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return l
}

func (l *loader) add(edge graph.Edge) {
	lane := int(xxhash.Sum64String(edge.From) % lanes)
	if l.batches[lane] = append(l.batches[lane], edge); len(l.batches[lane]) == edgeBatch {
		l.flush(lane)
	}
}

func (l *loader) flush(lane int) {
	select {
	case l.queues[lane] <- l.batches[lane]:
	case <-l.stopped:
		l.failed = true
	}
	l.batches[lane] = nil
}

func (l *loader) finish() error {
	for lane := range lanes {
		l.flush(lane)
		close(l.queues[lane])
	}
	return l.group.Wait()
}
