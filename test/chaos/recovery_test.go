//go:build linux

package chaos

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
)

var (
	recoveryRows   = flag.String("rows", "", "run TestRecovery: all, or some of its rows, comma-separated")
	crowdReaders   = flag.Int("readers", 10_000, "TestRecovery's readers, at most 10,000; the backlog rows have a fifth as many")
	readsPerSecond = flag.Int("rate", 2000, "TestRecovery's reads a second")
	backlogPosts   = flag.Int("backlog", 1_000_000, "TestRecovery's pending posts; a throttled author has a tenth as many")
)

// TestRecovery measures what failures and backlogs cost a busy installation. It fails on a wrong
// page or timeline, and at its end if a target was missed. It needs the machine to itself.
func TestRecovery(t *testing.T) {
	if *recoveryRows == "" {
		t.Skip("a measurement; run it with make recovery")
	}
	if *crowdReaders < 100 || *crowdReaders > 10_000 || *readsPerSecond < 1 || *backlogPosts < 10 {
		t.Fatal("-readers must be 100 to 10,000, -rate at least 1, and -backlog at least 10")
	}
	backlogs := map[string]int{"backlog-1000": 1000, "backlog-50000": 50_000}
	var rows []string
	for _, e := range events {
		rows = append(rows, e.name)
	}
	rows = append(rows, "streams", "throttled", "backlog-1000", "backlog-50000")
	chosen := rows
	if *recoveryRows != "all" {
		chosen = strings.Split(*recoveryRows, ",")
	}
	for _, name := range chosen {
		if !slices.Contains(rows, name) {
			t.Fatalf("-rows has %q; give all, or some of %s", name, strings.Join(rows, ","))
		}
	}
	rows = slices.DeleteFunc(slices.Clone(rows), func(name string) bool { return !slices.Contains(chosen, name) })

	results := &results{t: t}
	defer results.report()
	if shared := slices.DeleteFunc(slices.Clone(rows), func(name string) bool { return backlogs[name] > 0 }); len(shared) > 0 {
		t.Run("crowd", func(t *testing.T) { newCrowd(t, *crowdReaders, 2000).measure(shared, results) })
	}
	for _, name := range rows {
		if authors := backlogs[name]; authors > 0 {
			t.Run(name, func(t *testing.T) { newCrowd(t, *crowdReaders/5, authors).measureBacklog(name, results) })
		}
	}
}

// measure runs rows one after another on the same readers.
func (c *crowd) measure(rows []string, results *results) {
	for n, name := range rows {
		at := slices.IndexFunc(events, func(e event) bool { return e.name == name })
		clustered := at >= 0 && events[at].clustered
		moved := clustered != c.clustered()
		if moved {
			c.runOnNewRedis(clustered)
		}
		if moved || n == 0 {
			c.warmAll()
		}
		switch name {
		case "streams":
			c.measureStreams(results)
		case "throttled":
			c.measureThrottling(results)
		default:
			c.measureEvent(events[at], results)
		}
		if c.t.Failed() {
			return
		}
	}
	c.t.Logf("%d pages were compared with the history", c.compared.Load())
}

// results is tables of figures, each row with whether it met its target.
type results struct {
	t      *testing.T
	lines  []string
	header string
	missed []string
}

// add takes cells divided by tabs. A new header starts a new table.
func (r *results) add(header, name, cells string, met bool) {
	if header != r.header {
		r.header, r.lines = header, append(r.lines, "", "row\t"+header+"\ttarget")
	}
	verdict := "met"
	if !met {
		verdict, r.missed = "missed", append(r.missed, name)
	}
	r.lines = append(r.lines, name+"\t"+cells+"\t"+verdict)
	r.t.Logf("%s: %s: %s", name, strings.ReplaceAll(cells, "\t", ", "), verdict)
}

func (r *results) report() {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.Join(r.lines, "\n"))
	_ = table.Flush() // into memory
	r.t.Logf("%d readers, %d reads a second, a backlog of %d\n%s", *crowdReaders, *readsPerSecond, *backlogPosts, &text)
	if len(r.missed) > 0 {
		r.t.Errorf("targets missed: %s", strings.Join(r.missed, "; "))
	}
}
