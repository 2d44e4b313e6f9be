//go:build linux

package chaos

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// connect opens a session for the test's own meddling.
func connect(t *testing.T, url string) *pgx.Conn {
	conn, err := pgx.Connect(t.Context(), url)
	rig.Must(t, err)
	run(t, conn, "SET search_path = fanline")
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	return conn
}

func run(t *testing.T, conn *pgx.Conn, sql string) {
	t.Helper()
	_, err := conn.Exec(t.Context(), sql)
	rig.Must(t, err)
}

func holds(t *testing.T, conn *pgx.Conn, condition string) (yes bool) {
	t.Helper()
	rig.Must(t, conn.QueryRow(t.Context(), "SELECT "+condition).Scan(&yes))
	return yes
}

func TestAPIRefusesToStartAndSaysWhatToDo(t *testing.T) {
	t.Parallel()
	current, outdated := rig.New(t), rig.New(t)
	run(t, connect(t, outdated.Config.PostgresURL), "DELETE FROM fanline_schema WHERE version_id > 1")
	postgres, err := pgx.ParseConfig(current.Config.PostgresURL)
	rig.Must(t, err)
	postgresAddr, redisAddr := fmt.Sprint("127.0.0.1:", postgres.Port), current.Redis.Addr()

	for _, c := range []struct{ name, setting, advice string }{
		{"no key", "API_KEYS=", "openssl rand"},
		{"a short key", "API_KEYS=" + rig.Key + "," + private, "entry 2 is weak"},
		{"a repetitive key", "API_KEYS=" + strings.Repeat("ab", 20), "openssl rand"},
		{"crossed thresholds", "PUSH_BELOW=21", "set it to about 16"},
		{"an outdated schema", "POSTGRES_URL=" + outdated.Config.PostgresURL, "run `fanline migrate`"},
		{"no schema", "POSTGRES_URL=" + testenv.Postgres(t), "run `fanline migrate`"},
		{"a wrong Postgres password", "POSTGRES_URL=postgres://postgres:" + private + "@" + postgresAddr, "check FANLINE_POSTGRES_URL"},
		{"a slash in the Postgres password", "POSTGRES_URL=postgres://" + postgresAddr + "/" + private + "@" + postgresAddr, "percent-encoded"},
		{"a percent sign in the Redis password", "REDIS_URL=redis://:%" + private + "@" + redisAddr, "percent-encoded"},
		{"a slash in the Redis password", "REDIS_URL=redis://" + redisAddr + "/" + private + "@" + redisAddr, "percent-encoded"},
		{"a question mark in the Redis password", "QUEUE_REDIS_URL=redis://" + redisAddr + "?" + private + "@" + redisAddr, "percent-encoded"},
		{"an unknown Redis option", "REDIS_URL=redis://:" + private + "@" + redisAddr + "?colour=red", "unexpected option: colour"},
	} {
		t.Run(c.name, func(t *testing.T) {
			api := newProcess(t, "api", settings(current.Config.PostgresURL, current.Config.RedisURL, "FANLINE_"+c.setting))
			testenv.Eventually(t, "it says: "+c.advice, func() bool { return strings.Contains(api.output(), c.advice) })
			if err := api.cmd.Wait(); api.cmd.ProcessState.ExitCode() != 1 {
				t.Errorf("it ended with %v", err)
			}
			for _, secret := range []string{private, rig.Key, postgres.Password, current.Redis.Password()} {
				if strings.Contains(api.output(), secret) {
					t.Errorf("it gave away a secret: %s", api.output())
				}
			}
		})
	}
}

func TestSIGTERMFinishesWorkUnderWay(t *testing.T) {
	t.Parallel()
	postgresURL := testenv.Postgres(t)
	l := newLoad(startFleet(t, oneOfEach, settings(postgresURL, testenv.Redis(t).URL())), 1)
	api, worker, scheduler := l.all[0], l.all[1], l.all[2]
	db := connect(t, postgresURL)
	stopListening := func(p *process) {
		rig.Must(t, p.cmd.Process.Signal(syscall.SIGTERM))
		testenv.Eventually(t, p.name+" stops listening", func() bool { return send(http.MethodGet, p.admin, "/healthz", "").status == 0 })
	}

	scheduler.terminate()

	// The worker is held as it closes a chunk.
	worker.kill()
	l.publish(author(0))
	testenv.Eventually(t, "the post has a chunk", func() bool { return holds(t, db, "EXISTS (SELECT FROM chunks)") })
	run(t, db, "BEGIN; SELECT FROM chunks FOR UPDATE")
	worker.start()
	testenv.Eventually(t, "the worker waits for the chunk", func() bool {
		return holds(t, db, "EXISTS (SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid)))")
	})
	stopListening(worker)
	run(t, db, "COMMIT")
	worker.awaitExit()
	if holds(t, db, "EXISTS (SELECT FROM chunks)") {
		t.Error("the worker left its job unfinished")
	}
	l.check(true)

	// The API is waiting for a request's body.
	conn, err := net.Dial("tcp", api.api)
	rig.Must(t, err)
	defer conn.Close()
	const body = `{"author":"ana","body":"last words"}`
	fmt.Fprintf(conn, "POST /v1/posts HTTP/1.1\r\nHost: api\r\nAuthorization: Bearer %s\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", rig.Key, len(body))
	responses := bufio.NewReader(conn)
	expect := func(status int) {
		resp, err := http.ReadResponse(responses, nil)
		rig.Must(t, err)
		if rig.Must(t, resp.Body.Close()); resp.StatusCode != status {
			t.Fatalf("got %s, want %d", resp.Status, status)
		}
	}
	expect(http.StatusContinue)
	stopListening(api)
	fmt.Fprint(conn, body)
	expect(http.StatusCreated)
	api.awaitExit()
}

func TestDegradesWithoutRedisAndRefusesWithoutPostgres(t *testing.T) {
	t.Parallel()
	postgresURL, redis, link := testenv.Postgres(t), startNode(t, nil), newLink(t)
	postgres, err := pgx.ParseConfig(postgresURL)
	rig.Must(t, err)
	direct := fmt.Sprint("127.0.0.1:", postgres.Port)
	link.lead(direct)
	env := settings(strings.Replace(postgresURL, direct, link.Addr().String(), 1), redis.URL(), "FANLINE_POSTGRES_READS=2")
	l := newLoad(startFleet(t, oneOfEach, env, postgres.Password), 1)
	api, home := l.all[0], rig.User(reader(0))+"/home"

	redis.Kill()
	for range 20 {
		l.writers[0].write()
	}
	l.check(true)
	if l.seen.refused+l.seen.broken > 0 || !send(http.MethodGet, api.admin, "/readyz", "").ok() {
		t.Errorf("without Redis, clients saw %+v or the API was not ready", l.seen)
	}

	// While Postgres is stuck on two reads, the rest are turned away. Those two then succeed.
	const reads = 6
	db := connect(t, postgresURL)
	run(t, db, "UPDATE users SET edge_version = edge_version + 1") // so that the views which the API remembers will not do
	run(t, db, "BEGIN; LOCK follows")
	answers := make(chan answer, reads)
	var clients sync.WaitGroup
	defer clients.Wait()
	for i := range reads { // each by another reader, since one reader's would wait for each other
		clients.Go(func() { answers <- l.try(http.MethodGet, rig.User(reader(i))+"/home", "") })
	}
	for range reads - 2 {
		if a := <-answers; a.status != http.StatusServiceUnavailable || !strings.Contains(a.body, "too many feeds") {
			t.Errorf("past the limit, a read got %v", a)
		}
	}
	run(t, db, "COMMIT")
	if a, b := <-answers, <-answers; !a.ok() || !b.ok() {
		t.Errorf("within the limit, reads got %v and %v", a, b)
	}

	link.down.Store(true)
	link.cut()
	for _, a := range []answer{
		l.try(http.MethodGet, home, ""),
		l.try(http.MethodPost, "/v1/posts", `{"author":"ana","body":"`+private+`"}`),
		send(http.MethodGet, api.admin, "/readyz", ""),
	} {
		if a.status != http.StatusServiceUnavailable || strings.Contains(a.body, postgres.Password) {
			t.Errorf("without Postgres, the answer was %v", a)
		}
	}

	link.down.Store(false)
	redis.restart()
	l.awaitDelivery()
	l.check(true)
	l.exercise()
}
