//go:build linux

package chaos

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// exercise makes writes of every kind, and checks the feeds and then the timelines that they reach.
func (l *load) exercise() {
	l.t.Helper()
	l.warm()
	pushed := l.count("worker", "fanline_deliveries_total")
	for n := range 40 {
		l.writers[0].write()
		l.poll(l.pollers[n%len(l.pollers)])
	}
	l.check(true)
	if warm := l.checkTimelines(); warm < steadyReaders || pushed() == 0 {
		l.t.Errorf("only %d timelines were compared, or nothing was pushed", warm)
	}
}

// slowness is what a busy machine makes the programs log.
var slowness = regexp.MustCompile(`deadline exceeded|timeout|chunks again`)

// exerciseDuties gives the scheduler work, and expects that no program has had cause to complain.
func (l *load) exerciseDuties() {
	l.t.Helper()
	l.history.during(func() { l.insist(http.MethodDelete, rig.User(author(20)), "") }, l.history.erasure(author(20))...)
	for _, p := range l.pollers { // an erasure changes their edges
		p.cursor = ""
	}
	testenv.Eventually(l.t, "an author is purged and another is pulled", func() bool {
		return strings.Contains(l.try(http.MethodGet, "/v1/status", "").body, `"pending_erasures":0`) &&
			strings.Contains(l.try(http.MethodGet, rig.User(author(authors-1)), "").body, `"tier":"pull"`)
	})
	l.check(true)
	for _, p := range l.all {
		p.terminate()
		if complaints := slices.DeleteFunc(p.complaints(), slowness.MatchString); len(complaints) > 0 {
			l.t.Errorf("%s complained: %s", p.name, complaints[0])
		}
	}
}

func TestClusterFoundFromOneNodeWithQueuesOnIt(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 3)
	as := func(user string) (redisURL string) {
		for _, n := range c {
			redisURL = fmt.Sprintf("redis://%s@%s", n.grant(user), c[0].link.Addr())
		}
		return redisURL
	}
	l := newLoad(startFleet(t, oneOfEach, settings(testenv.Postgres(t), as("timelines"), "FANLINE_QUEUE_REDIS_URL="+as("queues"))), 1)
	l.exercise()
	for i, n := range c {
		if len(n.keys(timelineKeys)) == 0 {
			t.Errorf("primary %d holds no timeline", i)
		}
	}
	if page := l.all[0].asynqmon("/api/redis_info"); !strings.Contains(page, `"cluster":true`) {
		t.Errorf("asynqmon's Redis page is: %s", page)
	}
	l.exerciseDuties()

	// The programs cannot tell that it is a Cluster until its one named node answers.
	c[0].link.down.Store(true)
	for _, p := range l.all {
		p.start()
	}
	for _, p := range l.all {
		p.awaitReady()
	}
	l.publish(author(0))
	l.check(true)
	c[0].link.down.Store(false)
	l.awaitDelivery()
	l.check(true)
	l.exercise()
}

func (p *process) asynqmon(path string) string {
	resp, err := client.Get("http://operator:" + rig.Key + "@" + p.api + "/asynqmon" + path)
	rig.Must(p.t, err)
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	rig.Must(p.t, err)
	return string(page)
}

func TestSentinelFailover(t *testing.T) {
	t.Parallel()
	primary, replica, sentinel := startNode(t, nil), startNode(t, nil), startNode(t, nil, "--sentinel")
	replica.replicate(primary)
	sentinel.do("SENTINEL", "MONITOR", "feeds", "127.0.0.1", port(primary.Addr()), 1)
	sentinel.do("SENTINEL", "SET", "feeds", "auth-pass", redisPassword, "down-after-milliseconds", 2000, "failover-timeout", 3000)
	redisURL := sentinel.URL() + "?master_name=feeds&password=" + redisPassword
	l := newLoad(startFleet(t, oneOfEach, settings(testenv.Postgres(t), redisURL)), 1)
	testenv.Eventually(t, "the replica has timelines and Sentinel knows of it", func() bool {
		return len(replica.keys(timelineKeys)) > 0 && sentinel.says(port(replica.Addr()), "SENTINEL", "REPLICAS", "feeds")
	})

	replica.lag()
	l.exercise()
	primary.Kill()
	l.publish(author(0))
	l.check(true)
	l.awaitDelivery()
	l.check(true)
	l.exercise()
	if !replica.isPrimary() {
		t.Error("the fleet recovered without a failover")
	}
}

// grant makes a user by the rules in the manual, so that those cannot fall behind the code.
func (n *node) grant(user string) *url.Userinfo {
	manual, err := os.ReadFile("../../docs/backends.md")
	rig.Must(n.t, err)
	rules, password := regexp.MustCompile(`(?m)^ACL SETUSER `+user+` .*`).Find(manual), private+"/@"+user
	var args []any
	for word := range strings.FieldsSeq(strings.Replace(string(rules), "PASSWORD", password, 1)) {
		args = append(args, word)
	}
	n.do(args...)
	n.t.Cleanup(func() {
		if denials := n.do("ACL", "LOG"); denials != "[]" {
			n.t.Errorf("Redis denied something: %s", denials)
		}
	})
	return url.UserPassword(user, password)
}

func TestTLSAndLeastACLWithASeparateQueue(t *testing.T) {
	t.Parallel()
	cert := writeCertificate(t, "127.0.0.1")
	start := func(user string) (*node, string) {
		n, tlsPort := startTLSNode(t, cert, cert.path)
		return n, fmt.Sprintf("rediss://%s@127.0.0.1:%s/0", n.grant(user), tlsPort)
	}
	timelines, timelinesURL := start("timelines")
	queues, queuesURL := start("queues")
	postgresURL := testenv.Postgres(t)
	env := settings(postgresURL, timelinesURL, "FANLINE_QUEUE_REDIS_URL="+queuesURL, "SSL_CERT_FILE="+cert.path, "FANLINE_TIMELINE_CAP=3")
	l := newLoad(startFleet(t, oneOfEach, env), 1)
	l.exercise()
	l.exerciseDuties()
	if len(timelines.keys("asynq:*")) > 0 || len(queues.keys("fl*")) > 0 {
		t.Error("the two servers share their work")
	}

	// Re-driving a lost job takes further commands.
	api, db := l.all[0], connect(t, postgresURL)
	api.start()
	api.awaitReady()
	l.publish(author(0))
	testenv.Eventually(t, "a job is queued", func() bool { return len(queues.keys("asynq:*:pending")) > 0 })
	queues.do("FLUSHALL")
	run(t, db, "UPDATE chunks SET queued_at = queued_at - interval '1 minute'")
	l.all[1].start()
	l.checkTimelines()
	l.check(true)
}

// startPgBouncer returns the URL of a pool in transaction mode, in front of a database.
func startPgBouncer(t *testing.T, directURL string) string {
	direct, err := pgx.ParseConfig(directURL)
	rig.Must(t, err)
	addr, ini := freeAddr(t), filepath.Join(t.TempDir(), "pgbouncer.ini")
	// Resetting sessions after every transaction exposes anything kept in one.
	rig.Must(t, os.WriteFile(ini, fmt.Appendf(nil, `[databases]
feeds = host=%s port=%d dbname=%s user=%s password=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
server_reset_query_always = 1
`, direct.Host, direct.Port, direct.Database, direct.User, direct.Password, port(addr)), 0o600))
	bouncer := command("pgbouncer", nil, ini)
	if os.Geteuid() == 0 {
		bouncer.Args = append(bouncer.Args, "--user", "nobody")
	}
	if err := bouncer.Start(); err != nil {
		t.Fatalf("%v; `make test` installs PgBouncer", err)
	}
	t.Cleanup(func() { _ = bouncer.Process.Kill(); _ = bouncer.Wait() })
	pooledURL := "postgres://app@" + addr + "/feeds?sslmode=disable"
	testenv.Eventually(t, "PgBouncer answers", func() bool {
		conn, err := pgx.Connect(t.Context(), pooledURL)
		return err == nil && conn.Close(t.Context()) == nil
	})
	return pooledURL
}

func TestAPoolerThatCannotReachTheInstallationStartsNoSecondOne(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Config.PostgresURL = startPgBouncer(t, r.Config.PostgresURL)
	out, err := command(filepath.Join(bin, "fanline"), settings(r.Config.PostgresURL, r.Config.RedisURL), "migrate").CombinedOutput()
	if err == nil || !strings.Contains(string(out), `SET search_path = "fanline"`) {
		t.Errorf("migrate gave %v, %s; want a refusal that says how to reach the schema", err, out)
	}
}

func TestPgBouncerInTransactionMode(t *testing.T) {
	t.Parallel()
	pooledURL := startPgBouncer(t, testenv.Postgres(t))
	l := newLoad(startFleet(t, oneOfEach, settings(pooledURL, testenv.Redis(t).URL(), "FANLINE_ADAPTIVE=true")), 1)
	l.exercise()
	l.exerciseDuties()
}
