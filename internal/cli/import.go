package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/transfer"
)

func (a *app) imports() *cobra.Command {
	imports := &cobra.Command{
		Use: "import", Short: "Load follows, mutes, blocks or posts from a file", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("say what to import: follows, mutes, blocks or posts")
		},
	}
	imports.AddCommand(a.importEdges(graph.Follows), a.importEdges(graph.Mutes), a.importEdges(graph.Blocks), a.importPosts())
	return imports
}

func (a *app) importEdges(rel graph.Relation) *cobra.Command {
	var opts transfer.EdgeOptions
	cmd := a.importer(rel.String(), fmt.Sprintf("Load an edge list, in which the first user of each row %s the second", rel),
		func(im *transfer.Importer, ctx context.Context, file io.Reader) (transfer.Report, error) {
			return im.Edges(ctx, rel, file, opts)
		})
	cmd.Flags().BoolVar(&opts.Reverse, "reverse", false, "swap the two users of each row")
	cmd.Flags().BoolVar(&opts.Mutual, "mutual", false, "load each row in both directions")
	return cmd
}

func (a *app) importPosts() *cobra.Command {
	return a.importer("posts", "Load a history of posts from JSON Lines or CSV", (*transfer.Importer).Posts)
}

func (a *app) importer(what, short string, load func(*transfer.Importer, context.Context, io.Reader) (transfer.Report, error)) *cobra.Command {
	return &cobra.Command{
		Use: what + " FILE", Short: short, Args: cobra.ExactArgs(1),
		Long: short + ".\n\nFILE may be gzipped, or - for standard input. Running an import again is safe.",
		RunE: a.withPostgres(func(cmd *cobra.Command, db *pgxpool.Pool, args []string) error {
			file, size := cmd.InOrStdin(), int64(-1)
			if args[0] != "-" {
				opened, err := os.Open(args[0])
				if err != nil {
					return err
				}
				defer opened.Close()
				if info, err := opened.Stat(); err == nil && info.Size() > 0 {
					size = info.Size()
				}
				file = opened
			}
			reading, storing := newBar("Reading", size, progressbar.OptionShowBytes(true)), newBar("Storing", 1)
			im := &transfer.Importer{DB: db, Config: a.cfg, Progress: func(done, total int64) {
				storing.ChangeMax64(total)
				_ = storing.Set64(done)
			}}
			start := time.Now()
			report, err := load(im, cmd.Context(), io.TeeReader(file, reading))
			_, _ = reading.Finish(), storing.Clear()
			return printReport(cmd, what, report, time.Since(start), err)
		}),
	}
}

// newBar returns a progress bar that shows only on a terminal.
func newBar(doing string, total int64, options ...progressbar.Option) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total, append(options,
		progressbar.OptionSetDescription(doing), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionClearOnFinish(),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))))...)
}

// printReport says what an import did, and returns an error unless it took the whole file.
func printReport(cmd *cobra.Command, what string, r transfer.Report, took time.Duration, failure error) error {
	for _, refusal := range r.Refusals {
		cmd.PrintErrln(refusal)
	}
	if unlisted := r.Refused - len(r.Refusals); unlisted > 0 {
		cmd.PrintErrf("and %d more\n", unlisted)
	}
	if failure != nil {
		return fmt.Errorf("%w\nStopped after adding %d %s. Running the import again is safe", failure, r.Added, what)
	}
	var text strings.Builder
	if r.Read > 0 {
		fmt.Fprintf(&text, "Layout: %s.\n", r.Layout)
	}
	fmt.Fprintf(&text, "Read %d %s in %.1fs: %d added, %d already there", r.Read, what, took.Seconds(), r.Added, r.Present())
	if r.Blocked > 0 {
		fmt.Fprintf(&text, ", %d ruled out by a block", r.Blocked)
	}
	if _, err := fmt.Fprintf(cmd.OutOrStdout(), "%s, %d refused.\n", &text, r.Refused); err != nil || r.Refused == 0 {
		return err
	}
	return fmt.Errorf("%d of the rows were refused and the rest are loaded; mend those and run the import again", r.Refused)
}
