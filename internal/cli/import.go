package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/transfer"
	"github.com/fanline/fanline/internal/transfer/tabular"
)

func (a *program) imports() *cobra.Command {
	imports := &cobra.Command{
		Use: "import", Short: "Load follows, mutes, blocks or posts from a file", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("say what to import: follows, mutes, blocks or posts")
		},
	}
	imports.AddCommand(a.importEdges(graph.Follows), a.importEdges(graph.Mutes), a.importEdges(graph.Blocks), a.importPosts())
	return imports
}

func (a *program) importEdges(rel graph.Relation) *cobra.Command {
	var opts transfer.EdgeOptions
	cmd := a.importer(rel.String(), fmt.Sprintf("Load an edge list, in which the first user of each row %s the second", rel),
		fmt.Sprintf("The fields are follower, the user who %s, and author, the other.", rel),
		func(ctx context.Context, im *transfer.Importer, file io.Reader) (transfer.Report, error) {
			return im.Edges(ctx, rel, file, opts)
		})
	edgeFlags(cmd.Flags(), &opts)
	return cmd
}

func (a *program) importPosts() *cobra.Command {
	var opts transfer.PostOptions
	cmd := a.importer("posts", "Load a history of posts from JSON Lines or CSV",
		"The fields are author, body, data, data.KEY, id, external_id, created_at, edited_at, actor, reply_to, repost_of, score and deleted.",
		func(ctx context.Context, im *transfer.Importer, file io.Reader) (transfer.Report, error) {
			return im.Posts(ctx, file, opts)
		})
	layoutFlags(cmd.Flags(), &opts.Options)
	cmd.Flags().BoolVar(&opts.UnknownParents, "unknown-parents", false, "load a reply whose parent is nowhere to be found, as a reply to someone unknown")
	return cmd
}

func layoutFlags(flags *pflag.FlagSet, opts *tabular.Options) {
	flags.StringSliceVar(&opts.Columns, "columns", nil, "the `FIELDS` of the columns in order, with - to drop one")
	flags.StringToStringVar(&opts.Map, "map", nil, "read the column of that name as a field, or drop it with -: `NAME=FIELD`")
	flags.BoolFunc("header", "the first row is a header; with =false, it is not (default: as the file shows)", func(value string) error {
		has, err := strconv.ParseBool(value)
		opts.Header = &has
		return err
	})
}

func edgeFlags(flags *pflag.FlagSet, opts *transfer.EdgeOptions) {
	layoutFlags(flags, &opts.Options)
	flags.StringVar(&opts.Follower, "follower", "", "the file is this `USER`'s own list, and names only the others")
	flags.BoolVar(&opts.Reverse, "reverse", false, "swap the two users of each row")
	flags.BoolVar(&opts.Mutual, "mutual", false, "take each row in both directions")
}

type loadFunc func(context.Context, *transfer.Importer, io.Reader) (transfer.Report, error)

func (a *program) importer(what, short, fields string, load loadFunc) *cobra.Command {
	var dryRun, restoreRemoved bool
	cmd := &cobra.Command{
		Use: what + " FILE", Short: short, Args: cobra.ExactArgs(1),
		Long: short + ".\n\n" + fields + "\nFILE may be gzipped, or - for standard input. Running an import again is safe.",
		RunE: a.withPostgres(func(cmd *cobra.Command, db *pg.DB, args []string) error {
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
			im := app.NewImporter(db, a.cfg)
			im.DryRun, im.RestoreRemoved = dryRun, restoreRemoved
			im.Progress = func(done, total int64) {
				storing.ChangeMax64(total)
				_ = storing.Set64(done)
			}
			start := time.Now()
			report, err := load(cmd.Context(), im, io.TeeReader(file, reading))
			_, _ = reading.Finish(), storing.Clear()
			return importOutcome{Report: report, what: what, dryRun: dryRun, took: time.Since(start)}.print(cmd, err)
		}),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the first rows as understood and what would be loaded or refused, and store nothing")
	cmd.Flags().BoolVar(&restoreRemoved, "restore-removed", false, "load the rows that are otherwise left out because they were removed since")
	return cmd
}

// newBar returns a progress bar that shows only on a terminal.
func newBar(doing string, total int64, options ...progressbar.Option) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total, append(options,
		progressbar.OptionSetDescription(doing), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionClearOnFinish(),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetVisibility(term.IsTerminal(int(os.Stderr.Fd()))))...)
}

// importOutcome is what an import did, or in a dry run would do.
type importOutcome struct {
	transfer.Report
	what   string
	dryRun bool
	took   time.Duration
}

// print returns an error unless the import took the whole file.
func (o importOutcome) print(cmd *cobra.Command, failure error) error {
	for _, refusal := range o.Refusals {
		cmd.PrintErrln(refusal)
	}
	if unlisted := o.Refused - len(o.Refusals); unlisted > 0 {
		cmd.PrintErrf("and %d more\n", unlisted)
	}
	out := cmd.OutOrStdout()
	if failure == nil {
		o.printCounts(out)
	}
	o.printUnfollowed(out)
	switch {
	case failure != nil && o.dryRun:
		return failure
	case failure != nil:
		return fmt.Errorf("%w\nStopped after adding %d %s. Running the import again is safe", failure, o.Added, o.what)
	case o.Refused > 0 && o.dryRun:
		return fmt.Errorf("%d of the rows would be refused", o.Refused)
	case o.Refused > 0:
		return fmt.Errorf("%d of the rows were refused and the rest are loaded; mend those and run the import again", o.Refused)
	}
	return nil
}

func (o importOutcome) printCounts(out io.Writer) {
	if o.Read > 0 {
		fmt.Fprintf(out, "Layout: %s.\n", o.Layout)
	}
	if o.dryRun {
		for _, row := range o.First {
			fmt.Fprintln(out, " ", row)
		}
		fmt.Fprintf(out, "Dry run; nothing is stored. Read %d %s: %d to add", o.Read, o.what, o.Added)
	} else {
		fmt.Fprintf(out, "Read %d %s in %.1fs: %d added", o.Read, o.what, o.took.Seconds(), o.Added)
	}
	fmt.Fprintf(out, ", %d already there", o.Present())
	if o.Blocked > 0 {
		fmt.Fprintf(out, ", %d ruled out by a block", o.Blocked)
	}
	if o.Restricted > 0 {
		fmt.Fprintf(out, ", %d left out as restricted", o.Restricted)
	}
	if o.Erased > 0 {
		fmt.Fprintf(out, ", %d left out as erased", o.Erased)
	}
	if o.Removed > 0 {
		fmt.Fprintf(out, ", %d left out as removed", o.Removed)
	}
	fmt.Fprintf(out, ", %d refused.\n", o.Refused)
	if o.Removed > 0 {
		fmt.Fprintln(out, "To load the removed rows too, pass --restore-removed.")
	}
}

func (o importOutcome) printUnfollowed(out io.Writer) {
	if o.Unfollowed == 0 {
		return
	}
	verb := "removed"
	if o.dryRun {
		verb = "would remove"
	}
	fmt.Fprintf(out, "The blocks %s %s:\n", verb, english.Plural(o.Unfollowed, "follow", ""))
	for _, follow := range o.Unfollows {
		fmt.Fprintf(out, "  %q -> %q\n", follow.From, follow.To)
	}
	if unlisted := o.Unfollowed - len(o.Unfollows); unlisted > 0 {
		fmt.Fprintf(out, "  and %d more\n", unlisted)
	}
}
