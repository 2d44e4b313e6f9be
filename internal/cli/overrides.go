package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/graph"
)

// override is a request to set something of an author's to value, for a time.
type override struct {
	author graph.User
	value  string
	hold   time.Duration
}

func (o override) end() *time.Time { return new(time.Now().Add(o.hold).UTC().Truncate(time.Second)) }

func (a *program) overrideCommand(use, short string, apply func(context.Context, *app.System, override) (outcome, error)) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: takes(2)}
	hold := cmd.Flags().Duration("for", time.Hour, "how long the override lasts")
	cmd.RunE = a.withSystem(func(cmd *cobra.Command, sys *app.System, args []string) error {
		if *hold <= 0 {
			return fmt.Errorf("--for is %v; it must be a length of time, such as 90m", *hold)
		}
		author, err := sys.Graph.User(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		result, err := apply(cmd.Context(), sys, override{author, args[1], *hold})
		if err != nil {
			return err
		}
		return present(cmd, result)
	})
	return cmd
}

func (a *program) tier() *cobra.Command {
	return a.overrideCommand("tier AUTHOR push|pull|auto", "Hold an author in a tier, or hand them back to the scheduler",
		func(ctx context.Context, sys *app.System, o override) (outcome, error) {
			switch tier := graph.Tier(o.value); tier {
			case graph.Push, graph.Pull:
				return tierSet{o.author.ID, tier, o.end()}, sys.Policy.OverrideTier(ctx, o.author.Number, tier, o.hold)
			case "auto":
				return tierSet{o.author.ID, o.author.Tier, nil}, sys.Policy.ReleaseTier(ctx, o.author.Number)
			}
			return nil, fmt.Errorf("the tier is %q; it must be push, pull or auto", o.value)
		})
}

type tierSet struct {
	Author string     `json:"author"`
	Tier   graph.Tier `json:"tier"`
	Until  *time.Time `json:"until,omitzero"`
}

func (t tierSet) describe(w io.Writer) {
	fmt.Fprintf(w, "%q is in the %s tier%s.\n", t.Author, t.Tier, until(t.Until))
	if t.Until == nil {
		fmt.Fprintln(w, "The scheduler decides from here, by follower count and FANLINE_TIER_DWELL.")
	}
}

func (a *program) throttle() *cobra.Command {
	return a.overrideCommand("throttle AUTHOR RATE|unlimited|default", "Give an author their own rate of deliveries a second",
		func(ctx context.Context, sys *app.System, o override) (outcome, error) {
			if o.value == "default" {
				return rateSet{Author: o.author.ID}, sys.Policy.OverrideRate(ctx, o.author.Number, 0, 0)
			}
			var rate int64
			if o.value != "unlimited" {
				var err error
				// 0 is refused: it reads as "stop", and in the settings it means the opposite.
				if rate, err = strconv.ParseInt(o.value, 10, 41); err != nil || rate < 1 {
					return nil, fmt.Errorf("the rate is %q; it must be a whole number from 1, unlimited or default", o.value)
				}
			}
			return rateSet{o.author.ID, &rate, o.end()}, sys.Policy.OverrideRate(ctx, o.author.Number, int(rate), o.hold)
		})
}

type rateSet struct {
	Author string     `json:"author"`
	Rate   *int64     `json:"rate"` // null for the fleet's default
	Until  *time.Time `json:"until,omitzero"`
}

func (r rateSet) describe(w io.Writer) {
	if r.Rate == nil {
		fmt.Fprintf(w, "The delivery rate of %q is FANLINE_AUTHOR_RATE again.\n", r.Author)
		return
	}
	fmt.Fprintf(w, "The delivery rate of %q is %s%s.\n", r.Author, perSecond(*r.Rate), until(r.Until))
}
