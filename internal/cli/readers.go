package cli

import (
	"context"
	"fmt"
	"iter"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/ops"
)

// readerPages is the readers that a command works through, a page at a time.
type readerPages = iter.Seq2[[]graph.Listed, error]

const readersPerPage = 200

func onePage(page []graph.Listed, err error) readerPages {
	return func(yield func([]graph.Listed, error) bool) { yield(page, err) }
}

// namedReaders looks up every name, so that a mistake stops the command before it does anything.
func namedReaders(ctx context.Context, sys *app.System, names []string) readerPages {
	readers := make([]graph.Listed, len(names))
	for i, name := range names {
		user, err := sys.Graph.User(ctx, name)
		if err != nil {
			return onePage(nil, err)
		}
		readers[i] = graph.Listed{Number: user.Number, Name: name, Active: user.Active}
	}
	return onePage(readers, nil)
}

// eachReader works on as many readers at once as FANLINE_POSTGRES_READS allows, until the first error.
func eachReader(ctx context.Context, sys *app.System, pages readerPages, work func(context.Context, graph.Listed) error) error {
	if reason := sys.Timelines.Distrust(); reason != nil {
		return fmt.Errorf("%w: %w", ops.ErrNoRedis, reason)
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	group, ctx := errgroup.WithContext(ctx)
	watching.Go(func() { sys.Timelines.Watch(ctx, sys.Timelines.Observe, sys.Log) })
	group.SetLimit(1 + sys.Config.PostgresReads)
	group.Go(func() error {
		for page, err := range pages {
			if err != nil {
				return err
			}
			for _, reader := range page {
				if err := ctx.Err(); err != nil {
					return err
				}
				group.Go(func() error { return work(ctx, reader) })
			}
		}
		return nil
	})
	return group.Wait()
}
