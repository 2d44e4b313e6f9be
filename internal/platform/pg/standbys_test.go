package pg_test

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/dev/localdb"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// reader is a process that checks its standbys only when told to. So a read meets whatever has
// happened to them since, with nothing but its own probe to go by.
type reader struct {
	rig.Manual
	t *testing.T
}

// install migrates the server, and runs a service on it, which keeps its epoch's row moving.
func install(t *testing.T, primary *localdb.Postgres) *rig.Rig {
	r := rig.New(t, func(c *config.Config) { c.PostgresURL = primary.URL() })
	r.Start(rig.Scheduler)
	return r
}

func newReader(t *testing.T, r *rig.Rig, standbyURLs ...string) reader {
	r.Config.PostgresReplicaURLs = strings.Join(standbyURLs, ",")
	return reader{r.Manual(), t}
}

// server takes a snapshot, and returns the address of the server that answers a read after it.
func (r reader) server() string {
	r.t.Helper()
	_, err := r.Cache.Refresh(r.Ctx, "")
	rig.Must(r.t, err)
	found, err := pg.Select[string]{SQL: "SELECT '127.0.0.1:' || inet_server_port()", Scan: pgx.RowTo[string]}.Run(r.Ctx, r.Standbys)
	rig.Must(r.t, err)
	return found[0]
}

func (r reader) awaitUse(standby *localdb.Postgres) {
	r.t.Helper()
	testenv.Eventually(r.t, "the standby takes a read", func() bool {
		r.Standbys.Check(r.Ctx)
		return r.server() == standby.Addr()
	})
}

// awaitFault checks until the first standby is passed over for the reason.
func (r reader) awaitFault(reason string) pg.StandbyStatus {
	r.t.Helper()
	testenv.Eventually(r.t, "the standby is passed over: "+reason, func() bool {
		r.Standbys.Check(r.Ctx)
		return strings.Contains(r.Standbys.Status()[0].Error, reason)
	})
	return r.Standbys.Status()[0]
}

// passesOver expects the next read to go to the primary, and to give the reason.
func (r reader) passesOver(primary *localdb.Postgres, reason string) {
	r.t.Helper()
	rig.Equal(r.t, "the server that answers", r.server(), primary.Addr())
	if status := r.Standbys.Status()[0]; status.Usable || !strings.Contains(status.Error, reason) {
		r.t.Fatalf("got %+v, want it passed over: %s", status, reason)
	}
}

// outgrow makes a server's log far longer than any other's in the test.
func outgrow(t *testing.T, server *localdb.Postgres) {
	rig.Administer(t, server.URL(), "CREATE TABLE ballast ()", "SELECT pg_switch_wal()", "DROP TABLE ballast")
}

func TestStandbysTakeTurnsUntilOneDies(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	primary := testenv.Primary(t)
	one, two := testenv.Standby(t, primary), testenv.Standby(t, primary)
	r := newReader(t, install(t, primary), one.URL(), two.URL())
	rig.Equal(t, "the server that answers before any check", r.server(), primary.Addr())
	testenv.Eventually(t, "two reads go to two standbys", func() bool {
		r.Standbys.Check(r.Ctx)
		answered := map[string]bool{r.server(): true, r.server(): true}
		return answered[one.Addr()] && answered[two.Addr()]
	})

	one.Kill()
	for range 2 {
		r.server() // fails the test if the read fails
	}
	rig.Equal(t, "the dead one is usable", r.Standbys.Status()[0].Usable, false)
	r.awaitUse(two)
	rig.Must(t, one.Restart(t.Context()))
	r.awaitUse(one)
}

func TestAStandbyThatCannotBeTrustedIsPassedOverAtOnce(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	primary := testenv.Primary(t)
	standby := testenv.Standby(t, primary)
	r := newReader(t, install(t, primary), standby.URL())

	r.awaitUse(standby)
	rig.Must(t, standby.PauseReplay(t.Context()))
	r.Post("ana", "not replayed")
	r.passesOver(primary, "behind")
	if status := r.awaitFault("behind"); status.LagBytes == nil || *status.LagBytes <= 0 {
		t.Errorf("got %+v, want a lag", status)
	}
	rig.Must(t, standby.CatchUp(t.Context(), primary))

	r.awaitUse(standby)
	thaw := freezeSessions(t, standby)
	r.passesOver(primary, "did not answer")
	thaw()

	r.awaitUse(standby)
	rig.Must(t, standby.Promote(t.Context()))
	outgrow(t, standby)
	r.passesOver(primary, "is a primary")
	r.awaitFault("is a primary")
}

// freezeSessions stops the processes that serve Fanline's sessions, until thaw is called.
func freezeSessions(t *testing.T, server *localdb.Postgres) (thaw func()) {
	conn, err := pgx.Connect(t.Context(), server.URL())
	rig.Must(t, err)
	defer conn.Close(t.Context())
	pids, err := pg.Column[int](t.Context(), conn, "SELECT pid FROM pg_stat_activity WHERE application_name LIKE 'fanline:%'")
	rig.Must(t, err)
	pids = append(pids, server.PID()) // or it would start others
	signal := func(sig syscall.Signal) {
		for _, pid := range pids {
			_ = syscall.Kill(pid, sig) // a session may have ended
		}
	}
	signal(syscall.SIGSTOP)
	t.Cleanup(func() { thaw() })
	return func() { signal(syscall.SIGCONT); pids = nil }
}

func TestACallerWhoGivesUpCostsTheStandbyNothing(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	primary := testenv.Primary(t)
	standby := testenv.Standby(t, primary)
	r := newReader(t, install(t, primary), standby.URL())
	r.awaitUse(standby)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := (pg.Select[int]{SQL: "SELECT 1", Scan: pgx.RowTo[int]}).Run(gone, r.Standbys); err == nil {
		t.Error("a cancelled read succeeded")
	}
	rig.Equal(t, "usable", r.Standbys.Status()[0].Usable, true)
}

// Each of these servers is in recovery, with a longer log than the primary's.
func TestAStandbyOfAnotherHistoryIsNeverRead(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	old := testenv.Primary(t)
	ofOld, promoted := testenv.Standby(t, old), testenv.Standby(t, old)
	ofPromoted := testenv.Standby(t, promoted)
	before := install(t, old)
	forked := newReader(t, before, ofPromoted.URL())
	forked.awaitUse(ofPromoted)

	// The standby of a promoted copy has the row of the old primary's epoch.
	rig.Must(t, promoted.Promote(t.Context()))
	outgrow(t, promoted)
	rig.Must(t, ofPromoted.CatchUp(t.Context(), promoted))
	forked.Post("ana", "only on the old primary")
	forked.awaitFault("does not have this primary's history")
	rig.Equal(t, "the server that answers", forked.server(), old.Addr())

	// The fleet moves to the promoted server, and one standby still follows the old.
	after := install(t, promoted)
	outgrow(t, old)
	outgrow(t, old)
	rig.Must(t, ofOld.CatchUp(t.Context(), old))
	left := newReader(t, after, ofOld.URL())
	left.awaitFault("does not have this primary's history")
	rig.Equal(t, "the server that answers", left.server(), promoted.Addr())
	newReader(t, after, ofPromoted.URL()).awaitUse(ofPromoted)
}

func TestAStandbyMustShowARestartedPrimarysEpoch(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	primary := testenv.Primary(t)
	standby := testenv.Standby(t, primary)
	r := newReader(t, install(t, primary), standby.URL())
	r.awaitUse(standby)
	rig.Must(t, primary.Restart(t.Context()))
	testenv.Eventually(t, "the primary answers", func() bool {
		_, err := r.Cache.Refresh(r.Ctx, "")
		return err == nil
	})
	rig.Must(t, standby.CatchUp(t.Context(), primary))
	rig.Equal(t, "the server that answers before the next check", r.server(), primary.Addr())
	r.awaitUse(standby)
}

func TestThePrimarysOwnURLIsNoStandby(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	status := newReader(t, r, r.Config.PostgresURL).awaitFault("is a primary")
	if text := fmt.Sprint(status); status.Usable || strings.Contains(text, "postgres:") {
		t.Errorf("got %s", text)
	}
}
