//go:build linux

package chaos

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fanline/fanline/internal/ops"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// private is in every post body and in every password that the tests choose.
const private = "hush-7Qx2"

// defaults gives only the settings that have no default.
func defaults(postgresURL, redisURL string, more ...string) []string {
	return append([]string{"FANLINE_POSTGRES_URL=" + postgresURL, "FANLINE_REDIS_URL=" + redisURL, "FANLINE_API_KEYS=" + rig.Key}, more...)
}

// settings are small enough that two dozen readers use both queues, both tiers and several chunks
// a post. Timelines keep their full cap, so a lost delivery is not trimmed out of sight.
func settings(postgresURL, redisURL string, more ...string) []string {
	return slices.Concat(defaults(postgresURL, redisURL,
		"FANLINE_CHUNK_SIZE=8", "FANLINE_LARGE_ABOVE=12", "FANLINE_PULL_ABOVE=20", "FANLINE_PUSH_BELOW=19",
		"FANLINE_TIER_DWELL=1s", "FANLINE_SCHEDULER_INTERVAL=1s", "FANLINE_ADAPTIVE=false", "FANLINE_LOG_LEVEL=debug",
	), more)
}

// fleet is the running programs.
type fleet struct {
	t    *testing.T
	env  []string
	all  []*process
	down atomic.Pointer[process] // taken out of service, as a load balancer would
}

var (
	oneOfEach = []string{"api", "worker", "scheduler"}
	replicas  = []string{"api", "api", "worker", "worker", "worker", "scheduler", "scheduler"}
)

// startFleet migrates and starts the programs. When the test ends it searches their logs for
// crashes, the key, post bodies and the given passwords.
func startFleet(t *testing.T, programs, env []string, passwords ...string) *fleet {
	f := &fleet{t: t, env: env}
	f.fanline("", "migrate")
	for _, name := range programs {
		f.all = append(f.all, newProcess(t, name, env))
	}
	t.Cleanup(func() {
		for _, p := range f.all {
			log := p.output()
			for _, banned := range append(passwords, rig.Key, private, "panic", "DATA RACE") {
				if at := strings.Index(log, banned); at >= 0 {
					t.Errorf("the log of %s holds %q:\n%.3000s", p.name, banned, log[max(0, at-200):])
				}
			}
			if t.Failed() {
				t.Logf("the log of %s ends:\n%s", p.name, lastLines(strings.Join(p.complaints(), ""), 3))
			}
		}
	})
	for _, p := range f.all {
		p.awaitReady()
	}
	return f
}

func (p *process) complaints() []string {
	return slices.DeleteFunc(slices.Collect(strings.Lines(p.output())), func(line string) bool {
		return strings.HasPrefix(line, `{"level":"debug"`) || strings.HasPrefix(line, `{"level":"info"`)
	})
}

func (f *fleet) named(name string) []*process {
	return slices.DeleteFunc(slices.Clone(f.all), func(p *process) bool { return p.name != name || p == f.down.Load() })
}

// fanline runs a command that must succeed.
func (f *fleet) fanline(stdin string, args ...string) {
	f.t.Helper()
	cmd := command(filepath.Join(bin, "fanline"), f.env, args...)
	cmd.Stdin = strings.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil {
		f.t.Fatalf("fanline %s: %v\n%s", strings.Join(args, " "), err, out)
	}
}

// audit is how the timelines compare with Postgres.
type audit struct {
	Matched    int            `json:"matched"`
	Mismatched int            `json:"mismatched"`
	Mismatches jsontext.Value `json:"mismatches"`
}

func (f *fleet) audit() (found audit) {
	testenv.Eventually(f.t, "fanline verify reaches the Redis that the services use", func() bool {
		out, _ := command(filepath.Join(bin, "fanline"), f.env, "verify", "--all", "--json").Output() // it fails if one is wrong
		return json.Unmarshal(out, &found) == nil
	})
	return found
}

// checkTimelines waits for delivery, ends the test if a timeline then lacks a post, and returns how
// many it compared. Reads alone could miss a lost delivery, since they also merge what is recent.
func (f *fleet) checkTimelines() int {
	f.t.Helper()
	f.awaitDelivery()
	found := f.audit()
	if found.Mismatched > 0 {
		f.t.Fatalf("%d timelines differ from Postgres: %.1000s", found.Mismatched, found.Mismatches)
	}
	return found.Matched
}

const (
	timelineHits = `fanline_cache_lookups_total{cache="timeline",result="hit"}`
	rebuilds     = "fanline_timeline_rebuilds_total"
	redeliveries = "fanline_redelivered_posts_total"
	anyProgram   = ""
)

// count returns a function that says how far a counter has since risen, over the programs of that
// name that are then in service.
func (f *fleet) count(name, counter string) (risen func() int) {
	scrape := func() map[*exec.Cmd]float64 { // by run, since a restart zeroes the counter
		values := map[*exec.Cmd]float64{}
		for _, p := range f.all {
			if (name == anyProgram || p.name == name) && p != f.down.Load() {
				values[p.cmd] = p.metric(counter)
			}
		}
		return values
	}
	before := scrape()
	return func() (sum int) {
		for run, value := range scrape() {
			sum += int(value - before[run])
		}
		return sum
	}
}

// awaitDelivery waits until every API uses Redis and all that was accepted so far is delivered.
func (f *fleet) awaitDelivery() {
	start := time.Now()
	for _, api := range f.named("api") {
		testenv.Eventually(f.t, "Redis is in use and every post so far is delivered", func() bool { return api.hasDelivered(start) })
	}
}

// hasDelivered reports whether an API uses Redis, and says that no post from before a moment is pending.
func (p *process) hasDelivered(before time.Time) bool {
	var status ops.Status
	elapsed := time.Since(before).Milliseconds()
	return send(http.MethodGet, p.api, "/v1/status", "").into(&status) &&
		status.RedisUp && (status.PendingPosts == 0 || status.OldestPendingMS < elapsed)
}

// answer is the outcome of a request. Without a response its status is 0 and its body the error.
type answer struct {
	status           int
	body, retryAfter string
	span
}

func (a answer) ok() bool        { return a.status/100 == 2 }
func (a answer) String() string  { return fmt.Sprintf("%d %.300s", a.status, a.body) }
func (a answer) into(v any) bool { return a.ok() && json.Unmarshal([]byte(a.body), v) == nil }

var client = &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}

func send(method, addr, path, body string) answer {
	start := time.Now()
	req, err := http.NewRequest(method, "http://"+addr+path, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	req.Header.Set("Authorization", "Bearer "+rig.Key)
	resp, err := client.Do(req)
	if err != nil {
		return answer{body: err.Error(), span: span{start, time.Now()}}
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return answer{body: err.Error(), span: span{start, time.Now()}}
	}
	return answer{resp.StatusCode, string(text), resp.Header.Get("Retry-After"), span{start, time.Now()}}
}
