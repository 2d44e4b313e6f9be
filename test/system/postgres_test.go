package system_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

func databaseName(t *testing.T, databaseURL string) string {
	parsed, err := url.Parse(databaseURL)
	rig.Must(t, err)
	return parsed.Path[1:]
}

func endSessions(database string) string {
	return "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = '" + database + "'"
}

// Each restore hands out again a user number, and versions, that Redis has a timeline for.
func TestFeedsAreRightAfterARestoreThatKeepsRedis(t *testing.T) {
	t.Parallel()
	for kind, backUp := range map[string]func(*testing.T, *rig.Rig) (restore func()){
		"from a template": func(t *testing.T, r *rig.Rig) func() {
			admin, name := testenv.Postgres(t), databaseName(t, r.Config.PostgresURL)
			rig.Administer(t, admin, endSessions(name), "CREATE DATABASE "+name+"_copy TEMPLATE "+name)
			return func() {
				rig.Administer(t, admin, "DROP DATABASE "+name+" WITH (FORCE)", "ALTER DATABASE "+name+"_copy RENAME TO "+name)
			}
		},
		"of the data alone": func(_ *testing.T, r *rig.Rig) func() {
			h := r.Manual()
			tables := h.Tables()
			h.Exec("CREATE TABLE saved_changes AS TABLE changes")
			h.Exec("CREATE TABLE saved_cache AS TABLE cache_state; CREATE TABLE saved_redis AS TABLE redis_state")
			return func() { // the other tables were empty
				for _, table := range tables {
					if !strings.HasPrefix(table, "fanline_") {
						h.Exec("DELETE FROM " + table)
					}
				}
				h.Exec("INSERT INTO cache_state TABLE saved_cache; INSERT INTO redis_state TABLE saved_redis; ALTER TABLE users ALTER id RESTART")
				h.Exec("INSERT INTO changes TABLE saved_changes")
			}
		},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			r.Start(rig.API).Stop() // it records which Redis is in use
			restore := backUp(t, r)

			p := r.Start(rig.API)
			p.Follow("ana", "bo")
			p.Post("bo", "lost in the restore")
			rig.Equal(t, "feed", p.Home("ana"), rig.List("lost in the restore"))
			p.Stop()
			restore()

			p = r.Start(rig.API)
			p.Do(http.MethodPut, "/v1/users/cy/blocks/di", "")
			p.Post("di", "blocked")
			r.Start(rig.Worker)
			p.Drain()
			rig.Equal(t, "a new user's feed", p.Home("cy"), nil)
			rig.Equal(t, "posts across the block", p.Page("/v1/users/di/posts?viewer=cy").Bodies(), nil)
		})
	}
}

// A dump is loaded a table at a time, and reads in between see only some of it.
func TestFeedsAreRightAfterADumpIsRestoredUnderRunningServices(t *testing.T) {
	t.Parallel()
	for kind, load := range map[string]string{
		"of data alone":     "INSERT INTO fanline.%[1]s TABLE fanline.saved_%[1]s",
		"with triggers off": "ALTER TABLE fanline.%[1]s DISABLE TRIGGER ALL; INSERT INTO fanline.%[1]s TABLE fanline.saved_%[1]s; ALTER TABLE fanline.%[1]s ENABLE TRIGGER ALL",
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			m := r.Manual()
			m.Join("star", "bo")
			m.SetTier("star", graph.Pull, time.Hour)
			m.Post("star", "before")
			tables := rig.List("follows", "tiers")
			for _, table := range tables {
				m.Exec(fmt.Sprintf("CREATE TABLE saved_%[1]s AS TABLE %[1]s; TRUNCATE %[1]s", table))
			}
			rig.Must(t, m.DB.ForgetHistory(t.Context())) // as loading its table does
			for _, table := range tables {
				m.Home("bo")
				rig.Administer(t, r.Config.PostgresURL, "SET search_path = ''", fmt.Sprintf(load, table))
			}
			rig.Equal(t, "feed", m.Home("bo"), rig.List("before"))
			m.Post("star", "after")
			m.Home("bo")
			rig.Must(t, m.Cache.ReadProgress(t.Context()))
			rig.Equal(t, "feed once the post counts as delivered", m.Home("bo"), rig.List("after", "before"))
		})
	}
}

// skewableClock puts the database's clock functions off by the interval in the table skew.
const skewableClock = `
	CREATE TABLE public.skew AS SELECT interval '0' AS by;
	ALTER FUNCTION pg_catalog.now RENAME TO true_now;
	ALTER FUNCTION pg_catalog.clock_timestamp RENAME TO true_clock_timestamp;
	CREATE FUNCTION pg_catalog.now() RETURNS timestamptz LANGUAGE sql STABLE RETURN true_now() + (TABLE public.skew);
	CREATE FUNCTION pg_catalog.clock_timestamp() RETURNS timestamptz LANGUAGE sql RETURN true_clock_timestamp() + (TABLE public.skew)`

func TestDeliveryAndDatesFollowACorrectedClock(t *testing.T) {
	t.Parallel()
	r := rig.New(t, func(c *config.Config) { rig.Administer(t, c.PostgresURL, skewableClock) })
	p := r.Start(rig.API)
	h := p.Manual()
	p.Manual().Join("ana", "bo")
	worker := r.Start(rig.Worker)
	h.Exec("UPDATE public.skew SET by = '1 hour'")
	p.Post("ana", "while fast")
	p.Drain()
	worker.Stop()
	h.Exec("UPDATE public.skew SET by = '0'")

	seen := p.Page("/v1/users/bo/home").Sync
	after := rig.Into[store.Document](p, http.MethodPost, "/v1/posts", `{"author":"ana","body":"after"}`)
	if ahead := time.Until(after.CreatedAt); ahead > time.Minute {
		t.Errorf("a new post is dated %s ahead", ahead)
	}
	p.Post("ana", "dated now", "created_at", time.Now().Format(time.RFC3339Nano))
	rig.Equal(t, "updates", p.Page("/v1/users/bo/home/updates?since="+seen).Bodies(), rig.List("dated now", "after"))
	testenv.Eventually(t, "lag shows", func() bool { return p.Status().OldestPendingMS > 0 })
	r.Start(rig.Worker)
	p.Drain()
	rig.Equal(t, "feed", p.Delivered("bo"), rig.List("dated now", "after", "while fast"))
}

func TestReadsAreServedWhilePostgresIsReadOnly(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	p := r.Start(rig.API)
	p.Post("ana", "hello")
	p.Manual().Join("ana", "warm")
	p.Follow("away", "ana")
	p.Manual().Exec("UPDATE users SET last_active = last_active - interval '2 hours'")
	admin, name := testenv.Postgres(t), databaseName(t, r.Config.PostgresURL)
	rig.Administer(t, admin, "ALTER DATABASE "+name+" SET default_transaction_read_only = on", endSessions(name))

	for _, reader := range rig.List("warm", "away") {
		testenv.Eventually(t, reader+" is served", func() bool {
			return strings.Contains(p.Call(http.MethodGet, rig.User(reader)+"/home", "").Body, "hello")
		})
		for range 5 {
			rig.Equal(t, "feed", p.Home(reader), rig.List("hello"))
		}
	}
	post := func() int { return p.Call(http.MethodPost, "/v1/posts", `{"author":"ana","body":"x"}`).Status }
	rig.Equal(t, "a post", post(), http.StatusServiceUnavailable)
	rig.Administer(t, admin, fmt.Sprintf("ALTER DATABASE %s RESET default_transaction_read_only", name))
	testenv.Eventually(t, "posts are taken again", func() bool { return post() == http.StatusCreated })
}
