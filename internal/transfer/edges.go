package transfer

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/transfer/tabular"
)

const (
	// edgeBatch is how many edges go in one transaction, which holds its readers' rows.
	edgeBatch = 25_000
	// workers is how many batches load at once. A reader's edges go to one worker, so batches seldom wait for each other.
	workers = 2
)

// Edges loads an edge list. After an error, the batches that were done stay loaded. A batch is far
// longer than the sample that a layout is judged from, so doubt about the layout leaves none.
func (im *Importer) Edges(ctx context.Context, rel graph.Relation, file io.Reader, opts EdgeOptions) (report Report, err error) {
	g := im.Graph
	load := g.Load
	if im.DryRun {
		load = g.Preview().Load
	}
	var counting sync.Mutex
	loader := startLoader(ctx, func(ctx context.Context, batch []graph.Edge) error {
		loaded, err := load(ctx, rel, batch, graph.LoadOptions{RestoreRemoved: im.RestoreRemoved})
		counting.Lock()
		defer counting.Unlock()
		report.Added += loaded.Added
		report.Blocked += loaded.Blocked
		report.Erased += loaded.Erased
		report.Removed += loaded.Removed
		report.Unfollowed += len(loaded.Unfollowed)
		report.Unfollows = append(report.Unfollows, loaded.Unfollowed[:min(len(loaded.Unfollowed), maxListed-len(report.Unfollows))]...)
		return err
	})
	add := func(edge graph.Edge) {
		loader.add(edge)
		if report.Read++; len(report.First) < maxFirst {
			report.First = append(report.First, fmt.Sprintf("%q %s %q", edge.From, rel, edge.To))
		}
	}
	opts.Detected = func(l tabular.Layout) { report.Layout = l }
	var failure error
	for edge, err := range (edgeFile{opts, rel}).edges(file) {
		if err != nil {
			failure = report.skip(err)
			continue
		}
		if add(edge); opts.Mutual {
			add(edge.Reversed())
		}
		if loader.failed {
			break
		}
	}
	err = cmp.Or(loader.finish(failure == nil), failure)
	slices.SortFunc(report.Unfollows, func(a, b graph.Edge) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) })
	if err != nil {
		return report, err
	}
	return report, im.settle(ctx, report.Added, rel.String(), "users", "follower_counts")
}

// loader gathers edges into batches, and loads those while the next are read.
type loader struct {
	group   *errgroup.Group
	stopped <-chan struct{}
	queues  [workers]chan []graph.Edge
	batches [workers][]graph.Edge
	failed  bool
}

func startLoader(ctx context.Context, load func(context.Context, []graph.Edge) error) *loader {
	group, ctx := errgroup.WithContext(ctx)
	l := &loader{group: group, stopped: ctx.Done()}
	for worker := range workers {
		l.queues[worker] = make(chan []graph.Edge, 1)
		group.Go(func() error {
			for batch := range l.queues[worker] {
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
	worker := int(xxhash.Sum64String(edge.From) % workers)
	l.batches[worker] = append(l.batches[worker], edge)
	if len(l.batches[worker]) == edgeBatch {
		l.flush(worker)
	}
}

func (l *loader) flush(worker int) {
	select {
	case l.queues[worker] <- l.batches[worker]:
	case <-l.stopped:
		l.failed = true
	}
	l.batches[worker] = nil
}

// finish waits for the batches under way, and loads the partial ones too if the file was read whole.
func (l *loader) finish(whole bool) error {
	for worker := range workers {
		if whole {
			l.flush(worker)
		}
		close(l.queues[worker])
	}
	return l.group.Wait()
}
