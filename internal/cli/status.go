package cli

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/ops"
	"github.com/fanline/fanline/internal/platform/pg"
)

func (a *program) status() *cobra.Command {
	return &cobra.Command{
		Use: "status", Short: "Show the backlog, the workers, Redis, the standbys and the authors of note", Args: takes(0),
		RunE: a.withSystem(func(cmd *cobra.Command, sys *app.System, _ []string) error {
			sys.Standbys.Check(cmd.Context())
			status, err := sys.Ops.Overview(cmd.Context())
			if err != nil {
				return err
			}
			return present(cmd, overview(status))
		}),
	}
}

type overview ops.Overview

func (s overview) describe(out io.Writer) {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w, "QUEUE\tPENDING POSTS\tOLDEST\tOPEN CHUNKS\tFAILING")
	for _, q := range s.Queues {
		name := string(q.Queue)
		if slices.Contains(s.Paused, q.Queue) {
			name += " (PAUSED)"
		}
		fmt.Fprintf(w, "%s\t%d\t%v\t%d\t%d\n", name, q.PendingPosts, time.Duration(q.OldestPendingMS)*time.Millisecond, q.OpenChunks, q.FailingChunks)
	}

	switch used := humanize.IBytes(uint64(s.RedisUsedBytes)); {
	case !s.RedisUp:
		fmt.Fprintf(w, "\nRedis:\tDOWN, so reads use Postgres and deliveries wait. %s\n", s.RedisError)
	case s.RedisFill > 0:
		fmt.Fprintf(w, "\nRedis:\tup, %s used, %.0f%% of maxmemory\n", used, 100*s.RedisFill)
	default:
		fmt.Fprintf(w, "\nRedis:\tup, %s used, no maxmemory\n", used)
	}
	switch {
	case s.QueueRedisFull:
		fmt.Fprintln(w, "Queue Redis:\tFULL, so deliveries wait. Raise its maxmemory, or run `fanline trim` if it also holds the timelines.\nWorkers:\tunknown")
	case !s.QueueRedisUp:
		fmt.Fprintf(w, "Queue Redis:\tDOWN, so deliveries wait. %s\nWorkers:\tunknown\n", s.QueueRedisError)
	case len(s.Workers) == 0:
		fmt.Fprintln(w, "Queue Redis:\tup\nWorkers:\tNONE, so deliveries wait")
	default:
		fmt.Fprintf(w, "Queue Redis:\tup\nWorkers:\t%d (%s)\n", len(s.Workers), strings.Join(s.Workers, ", "))
	}
	if s.PendingPosts > 0 {
		fmt.Fprintln(w, "Feeds:\tcurrent; reads merge the pending posts, which costs them more")
	}
	for _, standby := range s.Standbys {
		fmt.Fprintf(w, "Standby:\t%s %s\n", standby.Address, describeStandby(standby))
	}
	fmt.Fprintf(w, "Erasures:\t%d pending\n", s.PendingErasures)

	heading := "\nAUTHOR\tFOLLOWERS\tTIER\tRATE\tPOSTS/MIN\tWAITING\n"
	for i, author := range s.Authors {
		waiting := strconv.FormatInt(author.WaitingPosts, 10)
		if author.Throttled {
			waiting += " (throttled)"
		}
		const busiest = 10 // authors who are only busy make up the list to this length
		if i < busiest || author.Tier == "pull" || author.TierUntil != nil || author.RateUntil != nil || author.WaitingPosts > 0 {
			fmt.Fprintf(w, "%s%q\t%d\t%s%s\t%s%s\t%d\t%s\n", heading, author.ID, author.Followers,
				author.Tier, until(author.TierUntil), perSecond(author.Rate), until(author.RateUntil), author.RecentPosts, waiting)
			heading = ""
		}
	}
	_ = w.Flush()
}

func describeStandby(s pg.StandbyStatus) string {
	text := "is in use"
	if !s.Usable {
		text = "is PASSED OVER: " + s.Error
	}
	if s.LagBytes != nil {
		text += fmt.Sprintf(" (%s of log to replay)", humanize.IBytes(uint64(*s.LagBytes)))
	}
	return text
}

func perSecond(rate int64) string {
	if rate == 0 {
		return "unlimited"
	}
	return fmt.Sprintf("%d/s", rate)
}

func until(end *time.Time) string {
	if end == nil {
		return ""
	}
	return " until " + end.UTC().Format(time.RFC3339)
}
