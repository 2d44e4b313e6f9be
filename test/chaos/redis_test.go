//go:build linux

package chaos

import (
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// redisStatus returns what `fanline status` says of the timelines' Redis, or else all that it prints.
func redisStatus(env []string) string {
	out, _ := command(filepath.Join(bin, "fanline"), env, "status").CombinedOutput()
	if line := regexp.MustCompile(`(?m)^Redis:.*`).Find(out); line != nil {
		out = line
	}
	return strings.Join(strings.Fields(string(out)), " ")
}

// distrusts reports whether /v1/status says that Redis is not in use, for the given reason.
func (l *load) distrusts(reason string) bool {
	status := l.try(http.MethodGet, "/v1/status", "").body
	return strings.Contains(status, `"redis_up":false`) && strings.Contains(status, reason)
}

// expectRefusal waits for the program to end by itself, having said all of the parts.
func (p *process) expectRefusal(parts ...string) {
	p.t.Helper()
	testenv.Eventually(p.t, p.name+" ends, saying: "+strings.Join(parts, ", "), func() bool {
		last := lastLines(p.output(), 1)
		return strings.HasPrefix(last, p.name+": ") && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(last, part) })
	})
	if err := p.cmd.Wait(); p.cmd.ProcessState.ExitCode() != 1 {
		p.t.Errorf("%s ended with %v", p.name, err)
	}
}

func TestPlannedFailoverThatLeavesTheOldPrimaryUp(t *testing.T) {
	t.Parallel()
	for _, role := range []string{"timelines", "queues"} {
		t.Run(role, func(t *testing.T) {
			t.Parallel()
			nodes := map[string]*node{"timelines": startNode(t, newLink(t)), "queues": startNode(t, newLink(t))}
			// Connections that never age show that it is the demotion which is noticed.
			const ageless = "?conn_max_lifetime=1h"
			env := settings(testenv.Postgres(t), nodes["timelines"].linkURL()+ageless, "FANLINE_QUEUE_REDIS_URL="+nodes["queues"].linkURL()+ageless)
			l := newLoad(startFleet(t, oneOfEach, env), 1)
			testenv.Eventually(t, "the worker waits for a job", func() bool { return nodes["queues"].says("cmd=blmove", "CLIENT", "LIST") })

			old := nodes[role]
			old.handOver(startNode(t, nil))
			l.publish(author(0))
			l.awaitDelivery()
			testenv.Eventually(t, "the old primary is left alone", func() bool {
				return !regexp.MustCompile(`cmd=(info|get|eval|blmove|llen)`).MatchString(old.do("CLIENT", "LIST", "TYPE", "normal"))
			})
			l.awaitDelivery()
			l.check(true)
			l.exercise()
		})
	}
}

func TestAddressMovesToALaggingReplicaBeforeItsPromotion(t *testing.T) {
	t.Parallel()
	primary, replica := startNode(t, newLink(t)), startNode(t, nil)
	env := settings(testenv.Postgres(t), primary.linkURL(), "FANLINE_QUEUE_REDIS_URL="+testenv.Redis(t).URL())
	l := newLoad(startFleet(t, oneOfEach, env), 1)
	replica.replicate(primary)
	replica.lag()
	l.publish(author(0))
	l.awaitDelivery()

	// On a slow link, reads overlap the API's own checks, and so need new connections.
	primary.link.lead(replica.Addr())
	primary.link.delay.Store(int64(20 * time.Millisecond))
	testenv.Eventually(t, "the API says why it does not use Redis", func() bool {
		l.check(false)
		return l.distrusts("not a primary")
	})
	primary.link.delay.Store(0)
	if status := redisStatus(env); !strings.Contains(status, "not a primary") {
		t.Errorf("fanline status says: %s", status)
	}

	replica.do("REPLICAOF", "NO", "ONE")
	l.check(true)
	l.awaitDelivery()
	l.check(true)
	l.exercise()
}

func TestRedisThatHidesItsIDsIsNotTrusted(t *testing.T) {
	t.Parallel()
	n := startNode(t, newLink(t))
	env := settings(testenv.Postgres(t), n.linkURL())
	l := newLoad(startFleet(t, oneOfEach, env), 1)
	for _, field := range []string{"run_id", "master_replid"} {
		n.link.rewrite.Store(strings.NewReplacer(field+":", strings.ToUpper(field)+":"))
		testenv.Eventually(t, "the API says why it does not use Redis", func() bool { return l.distrusts(field) })
		if status := redisStatus(env); !strings.Contains(status, field) {
			t.Errorf("fanline status says: %s", status)
		}
		l.publish(author(0))
		l.check(true)
		n.link.rewrite.Store(nil)
		testenv.Eventually(t, "Redis is in use again", func() bool { return !l.distrusts("") })
	}
}

func TestRedisThatIsTooOldIsRefused(t *testing.T) {
	t.Parallel()
	old, current := startNode(t, newLink(t)), testenv.Redis(t).URL()
	version := old.client.InfoMap(t.Context()).Item("Server", "redis_version")
	const field = "redis_version:"
	found := "6" + version[1:] // of the same length, which the reply states
	old.link.rewrite.Store(strings.NewReplacer(field+version, field+found))
	advice := []string{"Redis " + found, "7.0 or later", "https://redis.io/downloads"}
	env := settings(testenv.Postgres(t), current)
	startFleet(t, nil, env)

	for _, setting := range []string{"FANLINE_REDIS_URL", "FANLINE_QUEUE_REDIS_URL"} {
		env := append(slices.Clip(env), setting+"="+old.linkURL())
		for _, name := range oneOfEach {
			newProcess(t, name, env).expectRefusal(append(advice, setting)...)
		}
		if out := redisStatus(env); !strings.HasPrefix(out, "fanline: "+setting+": the server is "+advice[0]) {
			t.Errorf("fanline status says: %s", out)
		}

		old.link.down.Store(true)
		late := newProcess(t, "api", env)
		late.awaitReady()
		old.link.down.Store(false)
		late.expectRefusal(append(advice, setting)...)
	}
}

const anotherInstallation = "another Fanline installation"

// copyDatabase makes a copy, as a restore does, of a database that nothing is using.
func copyDatabase(t *testing.T, postgresURL string) (copyURL string) {
	source, err := pgx.ParseConfig(postgresURL)
	rig.Must(t, err)
	name := source.Database + "_copy"
	run(t, connect(t, testenv.Postgres(t)), "CREATE DATABASE "+name+" TEMPLATE "+source.Database)
	return strings.Replace(postgresURL, "/"+source.Database, "/"+name, 1)
}

func TestSecondInstallationIsRefusedWhileTheFirstRuns(t *testing.T) {
	t.Parallel()
	shared, firstURL := startNode(t, nil), testenv.Postgres(t)
	startFleet(t, nil, settings(firstURL, shared.URL()))
	secondURL := copyDatabase(t, firstURL) // so even its rows are the same
	l := newLoad(startFleet(t, oneOfEach, settings(firstURL, shared.URL())), 1)

	late := newLink(t)
	onTimelines := settings(secondURL, shared.URL(), "FANLINE_QUEUE_REDIS_URL="+shared.URL()+"/1")
	refused := map[*process]string{
		newProcess(t, "api", onTimelines): "FANLINE_REDIS_URL",
		newProcess(t, "worker", settings(secondURL, shared.URL()+"/2", "FANLINE_QUEUE_REDIS_URL="+shared.URL())): "FANLINE_QUEUE_REDIS_URL",
	}
	early := newProcess(t, "worker", settings(secondURL, strings.Replace(shared.URL(), shared.Addr(), late.Addr().String(), 1)))
	early.awaitReady()
	late.lead(shared.Addr())
	refused[early] = "FANLINE_REDIS_URL"
	if status := redisStatus(onTimelines); !strings.Contains(status, anotherInstallation) {
		t.Errorf("fanline status says: %s", status)
	}
	l.exercise()
	for p, setting := range refused {
		p.expectRefusal(setting, anotherInstallation)
	}

	// Another database on the same server is free, and so is this one once the first has stopped.
	startFleet(t, oneOfEach, settings(secondURL, shared.URL()+"/3")).endAll()
	l.endAll()
	newLoad(startFleet(t, oneOfEach, settings(secondURL, shared.URL())), 2).exercise()
}

// endAll stops the programs once they are all using Redis.
func (f *fleet) endAll() {
	f.awaitDelivery()
	for _, p := range f.all {
		p.terminate()
	}
}
