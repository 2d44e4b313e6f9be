// Command bench times Fanline's binaries beside the best known feed recipes, on
// private loopback servers, and prints the results as Markdown. It needs Linux,
// because it reads CPU time from /proc.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

type options struct {
	scenarios, systems []string
	connections        int
	rounds             int
	scale              float64
	seed               uint64

	readers, cap   int
	users, follows int
	followers      int
	edges, trace   string
	rate           int
	settle         time.Duration

	bin            string
	settings       []string
	profile, chart string
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := command().ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(1)
	}
}

func command() *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:               "bench",
		Short:             "Time Fanline beside the best known feed recipes",
		Long:              "Time Fanline beside the best known feed recipes.\n\nScenarios (* only when named, or when its file is given):\n" + describeScenarios(),
		Args:              cobra.NoArgs,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.validate(); err != nil {
				return err
			}
			if o.seed == 0 {
				o.seed = 1 + rand.Uint64N(1e9)
			}
			return run(cmd.Context(), o, cmd.OutOrStdout())
		},
	}
	f := cmd.Flags()
	f.StringSliceVar(&o.scenarios, "scenarios", nil, "scenarios to run (default: all without a *, or those of the files given)")
	f.StringSliceVar(&o.systems, "systems", nil, "any of "+strings.Join(systemNames(), ", ")+" (default: each scenario's own)")
	f.IntVar(&o.connections, "connections", 64, "requests in flight under full load")
	f.IntVar(&o.rounds, "rounds", 3, "timed rounds per scenario and system")
	f.Float64Var(&o.scale, "scale", 1, "multiplies the work in a round")
	f.Uint64Var(&o.seed, "seed", 0, "seed of the data and the load (default: a fresh one)")
	f.IntVar(&o.readers, "readers", 4000, "active readers")
	f.IntVar(&o.cap, "cap", 800, "entries that a timeline keeps")
	f.IntVar(&o.users, "users", 50_000, "users in the graph scenarios")
	f.IntVar(&o.follows, "follows", 20, "mean followees in the graph scenarios")
	f.IntVar(&o.followers, "followers", 1_000_000, "active followers in the celebrity scenario")
	f.StringVar(&o.edges, "edges", "", "`file` of integer \"follower author\" lines, plain or .gz, for the graph scenarios")
	f.StringVar(&o.trace, "trace", "", "`file` of integer \"sender recipient time\" lines, plain or .gz, for the trace scenario")
	f.IntVar(&o.rate, "rate", 0, "requests a second in the mixes (default: full load)")
	f.DurationVar(&o.settle, "settle", 60*time.Second, "untimed load in which adaptive delivery learns a mix")
	f.StringVar(&o.bin, "bin", "", "`directory` of Fanline's binaries (default: build them)")
	f.StringArrayVar(&o.settings, "set", nil, "a further `FANLINE_NAME=value` for Fanline; repeatable")
	f.StringVar(&o.profile, "profile", "", "`directory` for CPU profiles of Fanline, taken in further untimed rounds")
	f.StringVar(&o.chart, "chart", "", "`file` for an SVG chart of the results against their targets")
	cmd.AddCommand(recipeCommand())
	return cmd
}

func (o options) validate() error {
	for _, name := range o.systems {
		if systems[name] == nil {
			return fmt.Errorf("no system %q: choose from %s", name, strings.Join(systemNames(), ", "))
		}
	}
	if min(o.connections, o.rounds, o.follows, o.followers) < 1 || o.scale <= 0 || o.rate < 0 {
		return errors.New("--connections, --rounds, --scale, --follows and --followers must be positive, and --rate not negative")
	}
	if min(o.readers, o.users, o.cap) < 2*pageSize {
		return fmt.Errorf("--readers, --users and --cap must be at least %d", 2*pageSize)
	}
	return nil
}
