package cli

import (
	"fmt"
	"io"
	"math"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/fanline/fanline/internal/app"
)

func (a *program) trim() *cobra.Command {
	cmd := &cobra.Command{
		Use: "trim", Short: "Free Redis memory by dropping timelines, which reads rebuild", Args: takes(0),
		Long: "Drop timelines, those of the longest idle readers first. With no flag, stop when Redis has shrunk by a quarter.\n" +
			"No feed changes: a dropped timeline is rebuilt from Postgres at its next read.",
	}
	to := cmd.Flags().String("to", "", "stop when Redis uses this much over all primaries, such as 2GiB")
	all := cmd.Flags().Bool("all", false, "drop every timeline")
	idle := cmd.Flags().Duration("idle", 0, "drop the timelines of readers away this long, such as 48h")
	cmd.MarkFlagsMutuallyExclusive("to", "all", "idle")
	cmd.RunE = a.withSystem(func(cmd *cobra.Command, sys *app.System, _ []string) error {
		ctx := cmd.Context()
		before, err := sys.Timelines.Memory(ctx)
		if err != nil {
			return err
		}
		result := trimmed{Before: before.Used}
		switch {
		case cmd.Flags().Changed("idle"):
			if *idle <= 0 {
				return fmt.Errorf("--idle is %v; it must be a length of time, such as 48h", *idle)
			}
		case cmd.Flags().Changed("to"):
			size, err := humanize.ParseBytes(*to)
			if err != nil || size < 1<<20 { // more likely a forgotten unit than a wish to drop everything
				return fmt.Errorf("--to is %q; it must be a size from 1MiB, such as 500MB or 2GiB", *to)
			}
			result.Target = int64(min(size, math.MaxInt64))
		case !*all:
			result.Target = before.Used / 4 * 3
		}

		reached := false
		if !*all {
			if reached, err = sys.Ops.TrimIdle(ctx, *idle, result.Target); err != nil {
				return err
			}
		}
		if !reached && *idle == 0 {
			if err := sys.Ops.TrimAll(ctx); err != nil {
				return err
			}
			result.Emptied = true
		}
		after, err := sys.Timelines.Memory(ctx)
		if err != nil {
			return err
		}
		result.After = after.Used
		return present(cmd, result)
	})
	return cmd
}

type trimmed struct {
	Before  int64 `json:"before_bytes"`
	After   int64 `json:"after_bytes"`
	Target  int64 `json:"target_bytes,omitzero"`
	Emptied bool  `json:"emptied"`
}

func (t trimmed) describe(w io.Writer) {
	fmt.Fprintf(w, "Redis used %s and now uses %s.\n", humanize.IBytes(uint64(t.Before)), humanize.IBytes(uint64(t.After)))
	if t.Emptied {
		fmt.Fprintln(w, "Every timeline was dropped. The rest is Redis's own memory, queues or other data.")
	}
}
