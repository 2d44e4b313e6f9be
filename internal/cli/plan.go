package cli

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/plan"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/transfer"
	"github.com/fanline/fanline/internal/transfer/tabular"
)

func (a *program) plan() *cobra.Command {
	cmd := &cobra.Command{
		Use: "plan [FILE] --posts RATE --reads RATE", Short: "Predict writes, merges and memory, and recommend settings", Args: cobra.MaximumNArgs(1),
		Long: "Predict writes, merges and memory at each pull threshold, and recommend settings.\n\n" +
			"FILE is an edge list as import reads it, or - for standard input. Without one, the graph comes from Postgres.",
	}
	var load plan.Load
	flags := cmd.Flags()
	flags.Float64Var(&load.Posts, "posts", 0, "posts a second (required)")
	flags.Float64Var(&load.Reads, "reads", 0, "home reads a second (required)")
	flags.DurationVar(&load.History, "history", 365*24*time.Hour, "how long posts have been arriving, which decides how full timelines are")
	active := flags.Float64("active", 0, "share of users who read, such as 0.3 (default: as in the database, or 0.3)")
	skew := flags.Float64("skew", 0, "users post in proportion to followers to this power (default: as in the database, or 0)")
	var reading transfer.EdgeOptions
	edgeFlags(flags, &reading)
	flags.Bool("json", false, "print the result as JSON")

	report := func(g *plan.Graph, err error) error {
		if err != nil {
			return err
		}
		p, err := plan.Make(g, load, app.PlanOptions(a.cfg))
		if err != nil {
			return err
		}
		return present(cmd, forecast(p))
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !flags.Changed("posts") || !flags.Changed("reads") {
			return errors.New("give the traffic per second, as in --posts 50 --reads 400")
		}
		if flags.Changed("active") {
			load.Active = active
		}
		if flags.Changed("skew") {
			load.Skew = skew
		}
		if err := load.Check(); err != nil {
			return err
		}
		if len(args) == 0 {
			return a.withPostgres(func(cmd *cobra.Command, db *pg.DB, _ []string) error {
				return report(plan.FromDatabase(cmd.Context(), db))
			})(cmd, args)
		}
		offline := a.cfg
		offline.PostgresURL = "not needed for a file"
		if err := offline.Validate(); err != nil {
			return err
		}
		file := cmd.InOrStdin()
		if args[0] != "-" {
			opened, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer opened.Close()
			file = opened
		}
		reading.Detected = func(l tabular.Layout) { cmd.PrintErrf("Layout: %s.\n", l) }
		return report(plan.FromEdges(transfer.Follows(file, reading)))
	}
	return cmd
}

type forecast plan.Plan

func (f forecast) describe(out io.Writer) {
	basis, posting := "assumed", fmt.Sprintf("Users post in proportion to followers^%v (--skew).", f.Skew)
	if f.ActiveObserved {
		basis = "as in the database"
	}
	if f.PostsObserved {
		posting = "Users post as they have lately."
	} else if f.Skew == 0 {
		posting = "Every user posts equally often (--skew)."
	}
	fmt.Fprintf(out, "%s users, %s follows, %s active readers (%s).\n%s\n\n",
		count(f.Users), count(f.Follows), count(f.ActiveReaders), basis, posting)
	f.table(out)
	f.chart(out)

	advice := f.Advice
	fmt.Fprintf(out, "\nRecommended (*), with room for twice the load:\n  FANLINE_PULL_ABOVE=%d FANLINE_PUSH_BELOW=%d\n", advice.PullAbove, advice.PushBelow)
	fmt.Fprintf(out, "  %d workers and %d API processes of one core each; Redis maxmemory %dmb\n\n", advice.Workers, advice.APIs, advice.RedisMaxMemory>>20)
	verdict := "Plain pull would be a strain"
	if advice.PlainPullWouldDo {
		verdict = "Plain pull would do"
	}
	fmt.Fprintf(out, "%s: one SQL query per read, with no Redis, takes about %.2f cores, and %.1f ms at p99.\n", verdict, advice.PlainPullCores, advice.PlainPullP99MS)
}

func (f forecast) table(out io.Writer) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(w, "PULL\tPULLED\tWRITES/POST\t\tLISTS/READ\t\tREDIS\tCPU\t\nABOVE\tAUTHORS\tMEAN\tWORST\tMEAN\tWORST\tMEMORY\tCORES\t")
	for _, r := range f.Rows {
		fmt.Fprintf(w, "%s\t%s\t%.1f\t%s\t%.1f\t%s\t%s\t%.2f\t\n", f.label(r), count(r.PulledAuthors), r.MeanWrites, count(r.WorstWrites),
			r.MeanLists, count(r.WorstLists), humanize.IBytes(uint64(r.RedisBytes)), r.Cores)
	}
	_ = w.Flush()
}

// chart scales each column of bars to its own largest value.
func (f forecast) chart(out io.Writer) {
	const width = 20
	values := func(r plan.Row) [3]float64 { return [3]float64{r.MeanWrites, r.MeanLists, float64(r.RedisBytes)} }
	var most [3]float64
	for _, r := range f.Rows {
		for i, value := range values(r) {
			most[i] = max(most[i], value, 1e-9)
		}
	}
	fmt.Fprintf(out, "\n%12s  %-*s %-*s %s\n", "PULL ABOVE", width, "WRITES/POST", width, "LISTS/READ", "REDIS MEMORY")
	for _, r := range f.Rows {
		line := fmt.Sprintf("%12s ", f.label(r))
		for i, value := range values(r) {
			line += fmt.Sprintf(" %-*s", width, strings.Repeat("█", int(math.Round(width*value/most[i]))))
		}
		fmt.Fprintln(out, strings.TrimRight(line, " "))
	}
}

func (f forecast) label(r plan.Row) string {
	if r.PullAbove == f.Advice.PullAbove {
		return "* " + count(r.PullAbove)
	}
	return count(r.PullAbove)
}

func count[T int | float64](n T) string { return humanize.Comma(int64(n)) }
