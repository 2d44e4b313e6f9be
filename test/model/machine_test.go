package model_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"pgregory.net/rapid"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/fanout"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/testkit/model"
	"github.com/fanline/fanline/internal/testkit/rig"
)

var users = rig.List("ana", "bo", "cy", "di", "eve")

// TestFeedsMatchTheModel takes random steps on real servers, with no loop running, and holds
// every read to the model. TestMain says how to run it for longer.
func TestFeedsMatchTheModel(t *testing.T) {
	t.Parallel()
	for _, adaptive := range []bool{false, true} {
		t.Run(fmt.Sprint("adaptive=", adaptive), func(t *testing.T) {
			t.Parallel()
			var replicated *replication
			steps := everyStep
			r := rig.New(t, func(c *config.Config) {
				c.Adaptive, c.AuthorRate, c.TierDwell = adaptive, 0, 0
				if adaptive { // the other subtest covers doing without a standby
					replicated, steps = replicate(t, c), slices.Concat(everyStep, standbySteps)
				}
			})
			valve := r.Valve("1m")
			rapid.Check(t, func(rt *rapid.T) {
				m := newMachine(t.Context(), rt, r, valve)
				m.replication = replicated
				rt.Repeat(map[string]func(*rapid.T){"step": func(*rapid.T) { m.step(steps) }})
				m.audit()
				m.countStandbyReads()
			})
		})
	}
}

// machine is the real system and the model, moved together.
type machine struct {
	t     *rapid.T
	ctx   context.Context
	pods  []rig.Manual
	slow  rig.Manual // a third pod, which reaches Redis through the valve
	valve *rig.Valve
	rig   *rig.Rig

	replication *replication // nil without a standby

	shortPages bool // a few hidden posts cut a page short

	world    *model.World
	posts    []model.Post   // every post ever made
	imported map[int64]bool // updates need not carry these
	clients  map[string]*client
	bodies   int // made so far

	queued, delivered []*fanout.Job
}

func newMachine(ctx context.Context, t *rapid.T, r *rig.Rig, v *rig.Valve) *machine {
	m := &machine{t: t, ctx: ctx, valve: v, rig: r, world: model.New(), imported: map[int64]bool{}, clients: map[string]*client{}}
	cfg := r.Config
	cfg.TimelineCap = pick(m, "timeline cap", 1, 2, 3, 4)
	cfg.AuthorRecentCap = pick(m, "recent cap", 1, 2, 3, 4)
	cfg.ChunkSize = pick(m, "chunk size", 1, 2, 3, 4)
	cfg.QueueDepth = pick(m, "queue depth", 1, 2, 64)
	cfg.Limits.AuthorsPerPass = pick(m, "authors per pass", 1, 2, cfg.Limits.AuthorsPerPass)
	cfg.Limits.InFlight = pick(m, "in flight", 0, 2, 8, cfg.Limits.InFlight)
	cfg.Limits.LagAfter = pick(m, "lag after", 0, 0, time.Hour)
	cfg.Limits.MostLagging = pick(m, "most lagging", 1, cfg.Limits.MostLagging, cfg.Limits.MostLagging)
	cfg.Limits.Backfills = pick(m, "backfills", 1, cfg.Limits.Backfills)
	cfg.Limits.Redeliveries = pick(m, "redeliveries", 3, cfg.Limits.Redeliveries, cfg.Limits.Redeliveries)
	cfg.Limits.CatchUp = pick(m, "catch up", 2, 5, cfg.Limits.CatchUp, cfg.Limits.CatchUp)
	if m.shortPages = pick(m, "pages are cut short", false, false, true); m.shortPages {
		cfg.Limits.HiddenPerPage = pick(m, "hidden per page", 1, 3)
	}
	cfg.LargeAbove = 3
	cfg.PullAbove = pick(m, "pull above", 3, 4, 5)
	cfg.PushBelow = cfg.PullAbove
	open := func() rig.Manual {
		sys, err := app.Open(ctx, cfg, zap.NewNop())
		rig.Must(t, err)
		t.Cleanup(sys.Close)
		return r.ManualOf(t, sys)
	}
	m.pods = []rig.Manual{open(), open()}
	cfg.RedisURL = v.URL
	m.slow = open()
	m.wipe()
	m.claim()

	// A dense, warm start, since most faults need a timeline to spoil.
	for _, reader := range users {
		for _, author := range users {
			if pick(m, reader+" follows "+author, false, true, true) {
				m.pods[0].Follow(reader, author)
				rig.Must(t, m.world.Follow(reader, author))
			}
		}
		m.load(reader)
	}
	m.checkpoint()
	r.SaveRedis()
	return m
}

// wipe clears what the last run left, which is much quicker than a new database.
func (m *machine) wipe() {
	pod := m.pods[0]
	deletes, err := pg.Column[string](m.ctx, pod.DB, `
		SELECT 'DELETE FROM ' || tablename FROM pg_tables
		WHERE schemaname = current_schema AND tablename NOT IN ('cache_state', 'redis_state') AND tablename NOT LIKE 'fanline%'`)
	rig.Must(m.t, err)
	pod.Exec(strings.Join(deletes, ";") + "; UPDATE redis_state SET identity = 0")
	rig.Must(m.t, m.rig.RedisClient.FlushAll(m.ctx).Err())
}

// pick draws one of the choices evenly. rapid's own draws favor the first few.
func pick[T any](m *machine, label string, choices ...T) T {
	return rapid.Map(rapid.SliceOfN(rapid.Bool(), 10, 10), func(bits []bool) T {
		n := 0
		for _, bit := range bits {
			if n *= 2; bit {
				n++
			}
		}
		return choices[n*len(choices)>>len(bits)]
	}).Draw(m.t, label)
}

func (m *machine) pod() rig.Manual { return m.pods[pick(m, "pod", 0, 1)] }

func (m *machine) user(role string) string { return pick(m, role, users...) }

type step struct {
	name   string
	weight int
	take   func(*machine)
}

// step takes one of the steps, by weight.
func (m *machine) step(steps []step) {
	var names []string
	for _, s := range steps {
		names = append(names, slices.Repeat(rig.List(s.name), s.weight)...)
	}
	name := pick(m, "step", names...)
	steps[slices.IndexFunc(steps, func(s step) bool { return s.name == name })].take(m)
	for _, pod := range m.pods {
		<-pod.Feed.Refilled()
	}
	m.excuseHidden()
}
