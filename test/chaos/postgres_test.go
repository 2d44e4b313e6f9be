//go:build linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/dev/localdb"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// rigBehindLink reaches the server by an address that the test can move.
func rigBehindLink(t *testing.T, server *localdb.Postgres) (*rig.Rig, *link) {
	address := newLink(t)
	address.lead(server.Addr())
	return rig.New(t, func(c *config.Config) {
		c.PostgresURL = strings.Replace(server.URL(), server.Addr(), address.Addr().String(), 1)
	}), address
}

type request struct{ operation, method, path, body string }

// everyWrite sets up, and returns, a request for each operation that changes anything.
func everyWrite(t *testing.T, p *rig.Process) []request {
	for _, path := range []string{"bo/following/old", "bo/mutes/old", "bo/blocks/foe", "gone/following/ana"} {
		p.Do("PUT", "/v1/users/"+path, "")
	}
	kept, doomed := p.Post("ana", "kept", "external_id", "kept"), p.Post("ana", "doomed")
	p.Post("ana", "doomed too", "external_id", "doomed")
	writes := []request{
		{"create-post", "POST", "/v1/posts", `{"author":"ana","body":"new","external_id":"new"}`},
		{"create-posts", "POST", "/v1/posts/batch", `{"posts":[{"author":"cy","body":"x","external_id":"1"},{"author":"cy","body":"x","external_id":"2"}]}`},
		{"edit-post", "PATCH", "/v1/posts/" + kept, `{"body":"edited"}`},
		{"edit-post-by-external-id", "PATCH", "/v1/users/ana/posts/kept", `{"body":"edited"}`},
		{"delete-post", "DELETE", "/v1/posts/" + doomed, ""},
		{"delete-post-by-external-id", "DELETE", "/v1/users/ana/posts/doomed", ""},
		{"set-scores", "POST", "/v1/scores", fmt.Sprintf(`{"scores":[{"id":%q,"score":1}]}`, doomed)},
		{"follow", "PUT", "/v1/users/bo/following/ana", ""},
		{"add-follows", "POST", "/v1/follows", `{"follows":[{"follower":"di","author":"ana"}]}`},
		{"unfollow", "DELETE", "/v1/users/bo/following/old", ""},
		{"mute", "PUT", "/v1/users/bo/mutes/cy", ""},
		{"unmute", "DELETE", "/v1/users/bo/mutes/old", ""},
		{"block", "PUT", "/v1/users/bo/blocks/di", ""},
		{"unblock", "DELETE", "/v1/users/bo/blocks/foe", ""},
		{"set-marker", "PUT", "/v1/users/bo/home/marker", fmt.Sprintf(`{"sync_cursor":%q}`, p.Page("/v1/users/bo/home").Sync)},
		{"erase-user", "DELETE", "/v1/users/gone", ""},
	}
	type operation struct {
		ID string `json:"operationId"`
	}
	spec := rig.Into[struct {
		Paths map[string]map[string]operation `json:"paths"`
	}](p, "GET", "/openapi.json", "")
	for _, methods := range spec.Paths {
		for method, op := range methods {
			if method != "get" && !slices.ContainsFunc(writes, func(w request) bool { return w.operation == op.ID }) {
				t.Errorf("add the operation %s to this list", op.ID)
			}
		}
	}
	return writes
}

// cancelStandbyWaits cuts short every wait for a standby, as an operator might, until stop is called.
func cancelStandbyWaits(t *testing.T, primary *localdb.Postgres) (stop func()) {
	db := connect(t, primary.URL())
	ctx, cancel := context.WithCancel(t.Context())
	var loop sync.WaitGroup
	loop.Go(func() {
		for ctx.Err() == nil {
			_, _ = db.Exec(ctx, "SELECT pg_sleep(0.01); SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
		}
	})
	return func() { cancel(); loop.Wait() }
}

func TestNoWriteIsAcknowledgedBeforeTheSynchronousStandbyHasIt(t *testing.T) {
	t.Parallel()
	primary := startPostgres(t, 100)
	r, address := rigBehindLink(t, primary)
	p := r.Start(rig.API)
	writes := everyWrite(t, p)
	next := startSynchronousStandby(t, primary)
	next.cutOff()
	refused := func(when string, w request) {
		if got := p.Call(w.method, w.path, w.body); got.Status != http.StatusServiceUnavailable {
			t.Errorf("%s, %s: got %d, want 503", w.operation, when, got.Status)
		}
	}

	stop := cancelStandbyWaits(t, primary)
	for _, w := range writes {
		refused("with its wait cancelled", w)
	}
	stop()
	var repeats sync.WaitGroup
	for _, w := range writes {
		repeats.Go(func() { refused("repeated", w) })
	}
	for n := range 40 { // more than the pool has connections
		repeats.Go(func() {
			refused("in a crowd", request{"mute", "PUT", fmt.Sprint("/v1/users/crowd", n, "/mutes/ana"), ""})
		})
	}
	admin := connect(t, primary.URL())
	testenv.Eventually(t, "writes wait for the standby", func() bool {
		return holds(t, admin, "count(*) >= 10 FROM pg_stat_activity WHERE wait_event = 'SyncRep' OR wait_event_type = 'Lock'")
	})
	p.Do("GET", "/v1/users/ana/posts", "")
	repeats.Wait()

	primary.Kill()
	rig.Must(t, next.Promote(t.Context()))
	address.lead(next.Addr())
	for _, w := range writes {
		testenv.Eventually(t, w.operation+" succeeds on the new primary", func() bool { return p.Call(w.method, w.path, w.body).Status < 300 })
	}
	if got := p.Home("bo", "consistency=strong"); !slices.Equal(got, []string{"new", "edited"}) {
		t.Errorf("bo has %q, want the new post and the edited one", got)
	}
}

func TestAStandbyAtThePrimarysAddressIsNeverUsed(t *testing.T) {
	t.Parallel()
	primary := startPostgres(t, 100)
	r, address := rigBehindLink(t, primary)
	p := r.Start(rig.API)
	post := "/v1/posts/" + p.Post("ana", "deleted")
	stale := startStandby(t, primary)
	stale.cutOff()
	p.Do("DELETE", post, "")

	address.lead(stale.Addr())
	address.cut()
	for range 30 { // more than the pool has connections to find broken
		read, ready := p.Call("GET", post, ""), send("GET", strings.TrimPrefix(p.AdminURL, "http://"), "/readyz", "")
		if read.Status != http.StatusServiceUnavailable || ready.ok() {
			t.Fatalf("on a standby, a deleted post gave %d and readiness %d", read.Status, ready.status)
		}
	}

	address.lead(primary.Addr())
	testenv.Eventually(t, "the primary is read again", func() bool { return p.Call("GET", post, "").Status == http.StatusNotFound })
	for range 30 {
		p.Post("ana", "stored")
	}
}

func TestACommitCutBeforeItsSyncHoldsUpNobodyForLong(t *testing.T) {
	t.Parallel()
	r, address := rigBehindLink(t, startPostgres(t, 100))
	cutOff, other := r.Start(rig.API), r.Start(rig.API)
	address.trap.Store(new("never synced"))
	if got := cutOff.Call("POST", "/v1/posts", `{"author":"ana","body":"never synced"}`); got.Status != http.StatusServiceUnavailable {
		t.Fatalf("the post that was cut got %d", got.Status)
	}
	testenv.Eventually(t, "another process can post", func() bool {
		return other.Call("POST", "/v1/posts", `{"author":"bo","body":"x"}`).Status == http.StatusCreated
	})
}

func TestAProcessThatStopsReadingLosesItsLocks(t *testing.T) {
	t.Parallel()
	r := rig.New(t, func(c *config.Config) { c.Adaptive = false })
	p, frozen := r.Start(rig.All), r.Open()
	p.Follow("bo", "ana")
	p.Follow("gone", "ana")
	p.Manual().Warm("bo")
	innocent := connect(t, r.Config.PostgresURL) // the app's, or an operator's
	run(t, innocent, "BEGIN; SELECT pg_advisory_xact_lock(1)")

	// These are the locks of an import of follows, and of a dispatcher.
	_ = pg.Tx(t.Context(), frozen.DB, func(tx pgx.Tx) error {
		_, err := tx.Exec(t.Context(), "LOCK erasures IN SHARE MODE; SELECT pg_advisory_xact_lock(hashtext('fanline'), hashtext('fanout-small'))")
		rig.Must(t, err)
		unread, err := tx.Query(t.Context(), "SELECT repeat('x', 1000) FROM generate_series(1, 100000)")
		rig.Must(t, err)
		defer unread.Close()
		p.Post("ana", "delivered")
		p.Drain()
		rig.Equal(t, "feed", p.Delivered("bo"), rig.List("delivered"))
		testenv.Eventually(t, "an erasure goes through", func() bool { return p.Call("DELETE", "/v1/users/gone", "").Status < 300 })
		return nil
	})
	run(t, innocent, "COMMIT")
}

// burst has each process run more slow queries at once than it has connections.
func burst(t *testing.T, fleet ...*rig.Process) error {
	var queries errgroup.Group
	for _, p := range slices.Repeat(fleet, 40) {
		queries.Go(func() error {
			_, err := p.DB.Exec(t.Context(), "SELECT pg_sleep(0.02)")
			return err
		})
	}
	return queries.Wait()
}

func TestAFleetSharesTheServersConnections(t *testing.T) {
	t.Parallel()
	for limit, url := range map[string]func(*testing.T) string{
		"max_connections": func(t *testing.T) string { return startPostgres(t, 30).URL() },
		"the role's limit": func(t *testing.T) string {
			server := startPostgres(t, 100)
			rig.Administer(t, server.URL(), "CREATE ROLE app LOGIN PASSWORD 'app' CONNECTION LIMIT 25", "GRANT CREATE ON DATABASE postgres TO app")
			return "postgres://app:app@" + server.Addr() + "/postgres?sslmode=disable"
		},
	} {
		t.Run(limit, func(t *testing.T) {
			r := rig.New(t, func(c *config.Config) { c.PostgresURL = url(t) })
			fleet := []*rig.Process{r.Start(rig.API), r.Start(rig.API), r.Start(rig.Worker), r.Start(rig.Scheduler)}
			testenv.Eventually(t, "the processes have noticed one another, and none is refused a connection", func() bool {
				return errors.Join(burst(t, fleet...), burst(t, fleet...), burst(t, fleet...)) == nil
			})
		})
	}
}

func TestIdleConnectionsAreGivenBack(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.Worker)
	testenv.Eventually(t, "many connections are open", func() bool { return burst(t, p) == nil && p.DB.Stat().TotalConns() > 10 })
	testenv.Eventually(t, "few are left", func() bool { return p.DB.Stat().TotalConns() <= 4 })
}
