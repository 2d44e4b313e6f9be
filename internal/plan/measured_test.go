package plan_test

import (
	"bytes"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/dev/synth"
	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/plan"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
	"github.com/fanline/fanline/internal/transfer"
)

var edgeFile = flag.String("edges", "", "measure on this edge list, at full scale, instead of a small generated graph")

func TestMain(m *testing.M) { testenv.Main(m) }

// trial is a run to measure: some posts stored, then every active reader's first read, then more posts.
type trial struct {
	name           string
	pullAbove      int
	active, skew   float64
	stored, pushed int
}

func TestPredictionsAreWithin15PercentOfARun(t *testing.T) {
	testenv.Slow(t)
	var edges []byte
	for follower, author := range (synth.Graph{Users: 800, Follows: 8, Seed: 1}).Edges() {
		edges = fmt.Appendf(edges, "%d,%d\n", follower, author)
	}
	trials := []trial{
		{"growing from empty", 100, 0.8, 0, 0, 3000},
		{"mostly full", 1000, 0.8, 1, 6000, 1000},
	}
	if *edgeFile != "" {
		var err error
		edges, err = os.ReadFile(*edgeFile)
		rig.Must(t, err)
		trials = []trial{
			{"growing from empty", 100_000, 0.1, 0, 0, 20_000},
			{"long history", 300, 0.1, 1, 300_000, 10_000},
		}
	}
	for _, tr := range trials {
		t.Run(tr.name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, func(c *config.Config) {
				c.Adaptive, c.PullAbove, c.PushBelow = false, tr.pullAbove, tr.pullAbove
				c.AuthorRate, c.QueueRedisURL = 0, testenv.Redis(t).URL()
			})
			p := r.Start(rig.API | rig.Worker)
			deliveries, memory := tr.measure(t, p, edges)

			fromFile, err := plan.FromEdges(transfer.Follows(bytes.NewReader(edges), transfer.EdgeOptions{}))
			rig.Must(t, err)
			live, err := plan.FromDatabase(t.Context(), p.DB)
			rig.Must(t, err)
			// At one post a second, the planner's timelines are then as old as the trial's.
			r.Config.InactiveAfter = 2 * time.Duration(tr.pushed) * time.Second
			history := time.Duration(tr.stored+tr.pushed) * time.Second
			compare := func(source string, g *plan.Graph, load plan.Load) {
				made, err := plan.Make(g, load, app.PlanOptions(r.Config))
				rig.Must(t, err)
				row := rowAt(made, tr.pullAbove)
				near(t, "deliveries, from the "+source, row.MeanWrites*float64(tr.pushed), deliveries)
				near(t, "bytes, from the "+source, float64(row.RedisBytes), memory)
			}
			compare("file", fromFile, plan.Load{Posts: 1, History: history, Active: &tr.active, Skew: &tr.skew})
			compare("database", live, plan.Load{Posts: 1, History: history})
		})
	}
}

func rowAt(p plan.Plan, pullAbove int) plan.Row {
	return p.Rows[slices.IndexFunc(p.Rows, func(r plan.Row) bool { return r.PullAbove == pullAbove })]
}

func near(t *testing.T, what string, predicted, measured float64) {
	t.Helper()
	off := predicted/measured - 1
	t.Logf("%s: predicted %.0f, measured %.0f (%+.1f%%)", what, predicted, measured, 100*off)
	if !(math.Abs(off) <= 0.15) {
		t.Errorf("%s: more than 15%% off", what)
	}
}

func (tr trial) measure(t *testing.T, p *rig.Process, edges []byte) (deliveries, memory float64) {
	ctx, rng := t.Context(), rand.New(rand.NewPCG(1, 2))
	_, err := app.NewImporter(p.DB, p.Config).Edges(ctx, graph.Follows, bytes.NewReader(edges), transfer.EdgeOptions{})
	rig.Must(t, err)
	for moved := true; moved; {
		moved, err = p.Policy.Retier(ctx)
		rig.Must(t, err)
	}
	type user struct {
		Number, Followers int64
		Name              string
	}
	users, err := pg.Query[user](ctx, p.DB, "SELECT id, (SELECT count(*) FROM follows WHERE author = id), name FROM users ORDER BY name")
	rig.Must(t, err)
	weights, total := make([]float64, len(users)), 0.0
	for i, u := range users {
		total += math.Pow(float64(u.Followers+1), tr.skew)
		weights[i] = total
	}
	pick := func() user {
		i, _ := slices.BinarySearch(weights, rng.Float64()*total)
		return users[i]
	}

	authors := make([]int64, tr.stored)
	for i := range authors {
		authors[i] = pick().Number
	}
	_, err = p.DB.Exec(ctx, `
		INSERT INTO posts (id, author, created_at, body) SELECT n, author, now(), 'x' FROM unnest($1::bigint[]) WITH ORDINALITY a (author, n)`, authors)
	rig.Must(t, err)

	before := datasetBytes(t, p)
	var reads errgroup.Group
	reads.SetLimit(4)
	for _, i := range rng.Perm(len(users))[:int(tr.active*float64(len(users)))] {
		reads.Go(func() error {
			_, err := p.Feed.Home(ctx, rig.As(users[i].Name), feed.Query{Limit: 1, Touch: true})
			<-p.Feed.Refilled()
			return err
		})
	}
	rig.Must(t, reads.Wait())
	for range tr.pushed / 100 {
		drafts := make([]store.Draft, 100)
		for i := range drafts {
			drafts[i] = store.Draft{Author: pick().Name, Body: "x"}
		}
		_, err := p.Publish.Create(ctx, drafts...)
		rig.Must(t, err)
		p.Drain()
	}
	memory = datasetBytes(t, p) - before
	p.Stop() // a job is counted just after it stops being pending

	families, err := p.Metrics.Registry.Gather()
	rig.Must(t, err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == "fanline_deliveries_total" {
				deliveries += series.GetCounter().GetValue()
			}
		}
	}
	return deliveries, memory
}

// datasetBytes is Redis's used_memory without its clients' buffers and its per-command
// histograms, which would swamp a small trial.
func datasetBytes(t *testing.T, p *rig.Process) float64 {
	options, err := redis.ParseURL(p.Config.RedisURL)
	rig.Must(t, err)
	conn := redis.NewClient(options)
	defer conn.Close()
	rig.Must(t, conn.ConfigSet(t.Context(), "latency-tracking", "no").Err())
	rig.Must(t, conn.ClientKillByFilter(t.Context(), "TYPE", "normal").Err())
	info := conn.InfoMap(t.Context(), "memory")
	rig.Must(t, info.Err())
	var used float64
	_, err = fmt.Sscan(info.Item("Memory", "used_memory"), &used)
	rig.Must(t, err)
	return used
}
