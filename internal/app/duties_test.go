package app_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/metrics"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// repeat runs a duty named "test" in the background. stop returns once Repeat has.
func repeat(t *testing.T, sys *app.System, run func(context.Context) (bool, error)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var loop sync.WaitGroup
	loop.Go(func() { sys.Repeat(ctx, app.Duty{Name: "test", Run: run}) })
	return func() { cancel(); loop.Wait() }
}

func passes(t *testing.T, sys *app.System, duty, result string) int {
	return rig.Count(t, sys.Metrics.Passes.WithLabelValues(duty, result))
}

// unconnected is as much of a System as Repeat needs. With no connections it can run on synctest's clock.
func unconnected(interval time.Duration) *app.System {
	return &app.System{Config: config.Config{SchedulerInterval: interval}, Log: zap.NewNop(), Metrics: metrics.New()}
}

func TestADutyIsPacedByItsLastBatch(t *testing.T) {
	t.Parallel()
	const interval = 5 * time.Second
	for _, c := range []struct {
		name  string
		takes time.Duration
		more  bool
		err   error
		pause time.Duration
	}{
		{"nothing left", 2 * time.Second, false, nil, interval},
		{"more left", 2 * time.Second, true, nil, time.Second},
		{"more left after a slow batch", 20 * time.Second, true, nil, interval},
		{"a failure, whatever is left", 2 * time.Second, true, errors.New("failed"), interval},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sys, begin, starts := unconnected(interval), time.Now(), make(chan time.Duration, 10)
				stop := repeat(t, sys, func(context.Context) (bool, error) {
					starts <- time.Since(begin)
					time.Sleep(c.takes)
					return c.more, c.err
				})
				got, round := []time.Duration{<-starts, <-starts, <-starts}, c.takes+c.pause
				stop()
				rig.Equal(t, "starts", got, []time.Duration{0, round, 2 * round})
				rig.Equal(t, "passes with this result", passes(t, sys, "test", metrics.Result(c.err)), 2)
				rig.Equal(t, "passes in all", passes(t, sys, "test", "ok")+passes(t, sys, "test", "error"), 2)
			})
		})
	}
}

func TestALongBacklogIsCountedLessOften(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		begin := time.Now()
		var starts []time.Duration
		unconnected(5*time.Second).Repeat(ctx, app.Duty{Name: "backlog", Run: func(context.Context) (bool, error) {
			if starts = append(starts, time.Since(begin)); len(starts) == 2 {
				stop()
			}
			time.Sleep(time.Second)
			return false, nil
		}})
		stop()
		rig.Equal(t, "starts", starts, []time.Duration{0, 21 * time.Second})
	})
}

func TestAStuckBatchIsAnErrorButAStoppedOneIsNot(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		sys, started := unconnected(time.Second), make(chan struct{})
		stop := repeat(t, sys, func(ctx context.Context) (bool, error) {
			started <- struct{}{}
			<-ctx.Done()
			return false, ctx.Err()
		})
		<-started
		<-started
		asked := time.Now()
		stop()
		rig.Equal(t, "time to stop", time.Since(asked), 0)
		rig.Equal(t, "errors", passes(t, sys, "test", "error"), 1)
	})
}

func TestARestingDutyStopsAtOnce(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		sys, begin := unconnected(time.Hour), time.Now()
		stop := repeat(t, sys, func(context.Context) (bool, error) { return false, nil })
		synctest.Wait()
		stop()
		rig.Equal(t, "time to stop", time.Since(begin), 0)
		rig.Equal(t, "passes", passes(t, sys, "test", "ok"), 1)
	})
}

func TestTheSchedulerDoesEveryDutyWhileOneFails(t *testing.T) {
	t.Parallel()
	r := rig.New(t, func(c *config.Config) { c.PullAbove, c.PushBelow = 1, 1 })
	m := r.Manual()
	m.Join("star", "stays", "away")
	m.Post("gone", "erased")
	rig.Must(t, m.Graph.Hide(t.Context(), "gone"))
	rig.Must(t, m.Policy.OverrideRate(t.Context(), m.Number("stays"), 5, time.Hour))
	m.Exec(`
		UPDATE users SET last_active = now() - interval '1 year' WHERE name = 'away';
		UPDATE overrides SET rate_until = now();
		ALTER TABLE markers RENAME TO missing`) // which only the purge needs
	awaits := func(what, condition string) {
		t.Helper()
		testenv.Eventually(t, what, func() (holds bool) {
			rig.Must(t, m.DB.QueryRow(t.Context(), "SELECT "+condition).Scan(&holds))
			return holds
		})
	}

	p := r.Start(rig.Scheduler)
	testenv.Eventually(t, "the purge keeps failing", func() bool { return passes(t, p.System, "erasure", "error") > 1 })
	awaits("the star is pulled", "EXISTS (SELECT FROM tiers WHERE pulled)")
	awaits("the expired override goes", "NOT EXISTS (SELECT FROM overrides)")
	awaits("the absent reader lapses", "NOT active FROM users WHERE name = 'away'")
	testenv.Eventually(t, "their timeline is dropped", func() bool { return m.Timeline("away") == nil })

	m.Exec("ALTER TABLE missing RENAME TO markers")
	awaits("the purge ends", "NOT EXISTS (SELECT FROM erasures)")
	for _, duty := range p.Duties() {
		testenv.Eventually(t, duty.Name+" succeeds", func() bool { return passes(t, p.System, duty.Name, "ok") > 0 })
	}
}

func TestNoDutyAsksToGoOnWhenThereIsNothingToDo(t *testing.T) {
	t.Parallel()
	for _, duty := range rig.New(t).Open().Duties() {
		more, err := duty.Run(t.Context())
		rig.Must(t, err)
		rig.Equal(t, duty.Name+" has more", more, false)
	}
}
