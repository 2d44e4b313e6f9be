//go:build linux

package chaos

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/fanline/fanline/internal/testkit/testenv"
)

var (
	faultCount = flag.Int("faults", 0, "do this many faults on each topology, and hold recovery to its promised time; 0 is a short run")
	onlyFault  = flag.String("fault", "", "do only the faults whose names contain this")
	chaosSeed  = flag.Uint64("seed", 1, "seeds the graph, the writes and the faults")
)

const (
	promisedRecovery = 15 * time.Second
	// spinning is the share of a core past which a program that has almost nothing to do is at fault.
	spinning = 0.2
	// mayGoCold is how many timelines a fault may catch in the middle of a change.
	mayGoCold = 2
)

func TestChaos(t *testing.T) {
	t.Parallel()
	for _, run := range []struct {
		name                string
		clustered, adaptive bool
		short               []string
	}{
		{"standalone/fixed", false, false, []string{"every worker killed", "Redis old snapshot", "Postgres crash", "Postgres restored from a backup", "standby replay paused"}},
		{"standalone/adaptive", false, true, nil},
		{"cluster/fixed", true, false, nil},
		{"cluster/adaptive", true, true, []string{"Redis resharding", "Redis failover"}},
	} {
		faults := slices.DeleteFunc(faultsOf(run.clustered), func(f fault) bool {
			return !strings.Contains(f.name, *onlyFault) || *faultCount == 0 && !slices.Contains(run.short, f.name)
		})
		if len(faults) > 0 {
			t.Run(run.name, func(t *testing.T) {
				t.Parallel()
				s := startSite(t, run.clustered, *chaosSeed, fmt.Sprint("FANLINE_ADAPTIVE=", run.adaptive))
				s.endure(faults, cmp.Or(*faultCount, len(faults)))
			})
		}
	}
}

// outcome is what one fault did.
type outcome struct {
	experience
	recovery time.Duration
	redriven int // chunks whose jobs it lost
	rebuilt  int // timelines
	kept     int // timelines that were built before it, and compared after it
}

// endure deals the faults like cards, so that every kind comes up equally often.
func (s *site) endure(faults []fault, count int) {
	outcomes := map[string][]outcome{}
	defer s.report(outcomes)
	var kept, keepers int
	for n := range count {
		if n%len(faults) == 0 {
			s.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		}
		f := faults[n%len(faults)]
		s.t.Logf("%s fault %d: %s", time.Now().Format(time.TimeOnly), n+1, f.name)
		o := s.suffer(f)
		if s.t.Failed() {
			return
		}
		outcomes[f.name] = append(outcomes[f.name], o)
		if f.keeps {
			kept, keepers = kept+o.kept, keepers+1
		}
	}
	s.check(true)
	if s.announced.Load() == 0 {
		s.t.Error("no update held a post, so none was judged")
	}
	if kept < keepers*readers/2 {
		s.t.Errorf("only %d warm timelines outlived %d faults that should leave them be, so a lost delivery could go unseen", kept, keepers)
	}
	if *faultCount == 0 { // CI's machines are too busy to judge time on
		return
	}
	for name, all := range outcomes {
		if worst := slices.MaxFunc(all, byRecovery).recovery; worst > promisedRecovery {
			s.t.Errorf("%s: recovery took %s", name, worst)
		}
	}
	if s.busiest > spinning {
		s.t.Errorf("a program used %.0f%% of a core with Redis down or full", 100*s.busiest)
	}
}

// suffer does one fault under load, and checks the timelines before another fault can rebuild them.
func (s *site) suffer(f fault) (o outcome) {
	s.before, s.excused, s.seen = s.views(), 0, experience{}
	rebuilt := s.count("api", rebuilds)
	stop := s.start()
	defer stop()
	s.awaitCheckpoint()
	mend := f.do(s)
	start := time.Now()
	redriven := s.count(anyProgram, "fanline_redrives_total")
	s.awaitRecovery()
	o.recovery = time.Since(start)
	stop()
	o.experience = s.seen

	s.check(false)
	compared := s.checkTimelines()
	s.warm()
	o.redriven, o.rebuilt = redriven(), rebuilt()
	o.kept = max(0, compared-o.rebuilt)
	// Sometimes both APIs rebuild the same one.
	if allowed := mayGoCold + s.excused*3/2; f.keeps && o.rebuilt > allowed {
		s.t.Errorf("%s: %d timelines were rebuilt, and it gave cause for %d at most", f.name, o.rebuilt, allowed)
	}
	if mend != nil {
		mend()
	}
	if s.clustered() {
		s.timelines.awaitAgreement(3)
	}
	return o
}

// awaitRecovery waits until every API uses Redis, and a new post and all before it are delivered.
func (s *site) awaitRecovery() {
	if s.clustered() { // or a post that misses the dead primary could pass for recovery
		testenv.Eventually(s.t, "three primaries are up", func() bool { return len(s.timelines.primaries()) >= 3 })
	}
	s.publish(author(0))
	s.awaitDelivery()
}

func byRecovery(a, b outcome) int { return cmp.Compare(a.recovery, b.recovery) }

func (s *site) report(outcomes map[string][]outcome) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "fault\ttimes\trecovery median\tworst\trequests\trefused\tbroken\tslowest\tre-driven\trebuilt\twarm compared")
	for _, name := range slices.Sorted(maps.Keys(outcomes)) {
		all := slices.SortedFunc(slices.Values(outcomes[name]), byRecovery)
		var sum outcome
		for _, o := range all {
			sum.experience = experience{sum.requests + o.requests, sum.refused + o.refused, sum.broken + o.broken, max(sum.slowest, o.slowest)}
			sum.redriven, sum.rebuilt, sum.kept = sum.redriven+o.redriven, sum.rebuilt+o.rebuilt, sum.kept+o.kept
		}
		fmt.Fprintf(table, "%s\t%d\t%.1f s\t%.1f s\t%d\t%d\t%d\t%.1f s\t%d\t%d\t%d\n", name, len(all), all[len(all)/2].recovery.Seconds(),
			all[len(all)-1].recovery.Seconds(), sum.requests, sum.refused, sum.broken, sum.slowest.Seconds(), sum.redriven, sum.rebuilt, sum.kept)
	}
	_ = table.Flush() // into memory
	s.t.Logf("seed %d; %d reads compared; with Redis down or full, no program used over %.0f%% of a core\n%s",
		*chaosSeed, s.compared.Load(), 100*s.busiest, &text)
}
