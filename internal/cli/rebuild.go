package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
)

func (a *program) rebuild() *cobra.Command {
	cmd := &cobra.Command{Use: "rebuild USER... | --all", Short: "Build timelines afresh from Postgres"}
	all := cmd.Flags().Bool("all", false, "rebuild every active reader")
	activate := cmd.Flags().Bool("activate", false, "also take inactive readers, and mark them active")
	perSecond := cmd.Flags().Uint("rate", 200, "readers a second; 0 is unlimited")
	cmd.RunE = a.withSystem(func(cmd *cobra.Command, sys *app.System, names []string) error {
		if *all == (len(names) > 0) {
			return errors.New("give either users or --all")
		}
		ctx, start := cmd.Context(), time.Now()
		pace, size := rate.NewLimiter(rate.Inf, 1), uint(readersPerPage)
		if *perSecond > 0 {
			pace, size = rate.NewLimiter(rate.Limit(*perSecond), 1), min(size, *perSecond)
		}
		pages := namedReaders(ctx, sys, names)
		if *all {
			pages = sys.Graph.ListReaders(ctx, *activate, int(size))
		}
		var result rebuilt
		if *activate {
			pages = activating(ctx, sys.Graph, pages, &result.Activated)
		}
		var done, skipped atomic.Int64
		progress := rate.Sometimes{Interval: 5 * time.Second}
		progress.Do(func() {}) // a short run says nothing
		err := eachReader(ctx, sys, pages, func(ctx context.Context, reader graph.Listed) error {
			if err := pace.Wait(ctx); err != nil {
				return err
			}
			built, err := sys.Ops.Rebuild(ctx, reader.Name)
			if built {
				done.Add(1)
			} else {
				skipped.Add(1)
			}
			progress.Do(func() { fmt.Fprintf(cmd.ErrOrStderr(), "%d rebuilt so far\n", done.Load()) })
			return err
		})
		if err != nil {
			return fmt.Errorf("stopped after %d timelines: %w", done.Load(), err)
		}
		result.Rebuilt, result.Inactive, result.Seconds = done.Load(), skipped.Load(), time.Since(start).Seconds()
		return present(cmd, result)
	})
	return cmd
}

// activating marks each page's inactive readers active, in one commit, and counts them.
func activating(ctx context.Context, g *graph.Graph, pages readerPages, count *int) readerPages {
	return func(yield func([]graph.Listed, error) bool) {
		for page, err := range pages {
			var inactive []ids.User
			for _, reader := range page {
				if !reader.Active {
					inactive = append(inactive, reader.Number)
				}
			}
			if *count += len(inactive); len(inactive) > 0 {
				err = g.Touch(ctx, inactive...)
			}
			if !yield(page, err) {
				return
			}
		}
	}
}

type rebuilt struct {
	Rebuilt   int64   `json:"rebuilt"`
	Activated int     `json:"activated"`
	Inactive  int64   `json:"inactive"`
	Seconds   float64 `json:"seconds"`
}

func (r rebuilt) describe(w io.Writer) {
	fmt.Fprintf(w, "Timelines rebuilt: %d, in %.1f s.\n", r.Rebuilt, r.Seconds)
	if r.Activated > 0 {
		fmt.Fprintf(w, "Readers marked active: %d.\n", r.Activated)
	}
	if r.Inactive > 0 {
		fmt.Fprintf(w, "Inactive readers passed over: %d. They hold no timeline; --activate takes them too.\n", r.Inactive)
	}
}
