//go:build linux

package chaos

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fanline/fanline/internal/ops"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// private is in every post body and in every password that the tests choose.
const private = "hush-7Qx2"

// settings are small enough that two dozen readers use both queues, both tiers and several chunks
// a post. Timelines keep their full cap, so a lost delivery is not trimmed out of sight.
func settings(postgresURL, redisURL string, more ...string) []string {
	return append([]string{
		"FANLINE_POSTGRES_URL=" + postgresURL, "FANLINE_REDIS_URL=" + redisURL, "FANLINE_API_KEYS=" + rig.Key,
		"FANLINE_CHUNK_SIZE=8", "FANLINE_LARGE_ABOVE=12", "FANLINE_PULL_ABOVE=20", "FANLINE_PUSH_BELOW=19",
		"FANLINE_TIER_DWELL=1s", "FANLINE_SCHEDULER_INTERVAL=1s", "FANLINE_ADAPTIVE=false", "FANLINE_LOG_LEVEL=debug",
	}, more...)
}

// fleet is the running programs.
type fleet struct {
	t    *testing.T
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
	if out, err := command(filepath.Join(bin, "fanline"), env, "migrate").CombinedOutput(); err != nil {
		t.Fatalf("migrate: %v\n%s", err, out)
	}
	f := &fleet{t: t}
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

func (f *fleet) metric(parts ...string) (sum int) {
	for _, p := range f.all {
		if p != f.down.Load() {
			sum += int(p.metric(parts...))
		}
	}
	return sum
}

// awaitDelivery waits until every API uses Redis and all that was accepted so far is delivered.
func (f *fleet) awaitDelivery() {
	start := time.Now()
	for _, api := range f.named("api") {
		testenv.Eventually(f.t, "Redis is in use and every post so far is delivered", func() bool {
			var status ops.Status
			elapsed := time.Since(start).Milliseconds()
			return send(http.MethodGet, api.api, "/v1/status", "").into(&status) &&
				status.RedisUp && (status.PendingPosts == 0 || status.OldestPendingMS < elapsed)
		})
	}
}

// answer is the outcome of a request. Without a response its status is 0 and its body the error.
type answer struct {
	status           int
	body, retryAfter string
	took             time.Duration
}

func (a answer) ok() bool        { return a.status/100 == 2 }
func (a answer) String() string  { return fmt.Sprintf("%d %.300s", a.status, a.body) }
func (a answer) into(v any) bool { return a.ok() && json.Unmarshal([]byte(a.body), v) == nil }

var client = &http.Client{Timeout: 20 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: 16}}

func send(method, addr, path, body string) answer {
	start := time.Now()
	req, err := http.NewRequest(method, "http://"+addr+path, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	req.Header.Set("Authorization", "Bearer "+rig.Key)
	resp, err := client.Do(req)
	if err != nil {
		return answer{body: err.Error(), took: time.Since(start)}
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return answer{body: err.Error(), took: time.Since(start)}
	}
	return answer{resp.StatusCode, string(text), resp.Header.Get("Retry-After"), time.Since(start)}
}
