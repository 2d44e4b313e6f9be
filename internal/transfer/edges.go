package transfer

import (
	"cmp"
	"context"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/tabular"
)

// edgeBatch is how many edges go in one transaction, which holds its readers' rows.
const edgeBatch = 50_000

// EdgeOptions says which edges a row stands for.
type EdgeOptions struct{ Reverse, Mutual bool }

// Edges loads an edge list. After an error, the batches before it stay loaded.
func (im *Importer) Edges(ctx context.Context, rel graph.Relation, file io.Reader, opts EdgeOptions) (Report, error) {
	var report Report
	g := graph.New(im.DB, im.Config)
	// One batch loads while the next is read.
	loader, loading := errgroup.WithContext(ctx)
	loader.SetLimit(1)
	var batch []graph.Edge
	flush := func() {
		edges := batch
		batch = nil
		loader.Go(func() error {
			loaded, err := g.Load(loading, rel, edges)
			report.Added += loaded.Added
			report.Blocked += len(loaded.Blocked)
			return err
		})
	}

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
		batch = append(batch, edge)
		if report.Read++; opts.Mutual {
			batch = append(batch, graph.Edge{From: edge.To, To: edge.From})
			report.Read++
		}
		if len(batch) >= edgeBatch {
			if flush(); loading.Err() != nil {
				break
			}
		}
	}
	flush()
	if err := cmp.Or(loader.Wait(), failure); err != nil {
		return report, err
	}
	return report, im.settle(ctx, report.Added, rel.String(), "users", "follower_counts")
}

func atLine(line int, err error) error {
	if err == nil {
		return nil
	}
	return &tabular.RowError{Line: line, Err: err}
}
