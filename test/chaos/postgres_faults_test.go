//go:build linux

package chaos

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/dev/localdb"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

var postgresFaults = []fault{
	{"Postgres failover", failOverPostgres(false), false},
	{"Postgres failover, standby cut off first", failOverPostgres(true), false},
	{"Postgres address leads to a standby", leadToStandby, true},
	{"commit cut before its Sync", cutBeforeSync, true},
	{"SIGSTOP api in a transaction", pauseInTransaction("api"), true},
	{"SIGSTOP scheduler in a transaction", pauseInTransaction("scheduler"), true},
}

func startPostgres(t *testing.T, connections int) *localdb.Postgres {
	server, err := localdb.StartPostgres(t.Context(), t.TempDir(), "-c", "fsync=off", "-c", fmt.Sprint("max_connections=", connections))
	rig.Must(t, err)
	t.Cleanup(server.Kill)
	return server
}

// standby is a hot standby, and the link by which it follows its primary.
type standby struct {
	*localdb.Postgres
	upstream *link
}

func startStandby(t *testing.T, primary *localdb.Postgres) standby {
	upstream := newLink(t)
	upstream.lead(primary.Addr())
	server, err := primary.StartStandby(t.Context(), t.TempDir(), upstream.Addr().String())
	rig.Must(t, err)
	t.Cleanup(server.Kill)
	return standby{server, upstream}
}

func startSynchronousStandby(t *testing.T, primary *localdb.Postgres) standby {
	s := startStandby(t, primary)
	db := connect(t, primary.URL())
	defer db.Close(t.Context())
	run(t, db, "ALTER SYSTEM SET synchronous_standby_names = '*'")
	run(t, db, "SELECT pg_reload_conf()")
	testenv.Eventually(t, "the standby is synchronous", func() bool {
		return holds(t, db, "EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync')")
	})
	return s
}

func (s standby) cutOff() {
	s.upstream.down.Store(true)
	s.upstream.cut()
}

// failOverPostgres moves the address to a synchronous standby. If that is cut off first, the old
// primary gathers commits that it never had, whose requests time out and are repeated.
func failOverPostgres(cutOffFirst bool) func(*site) func() {
	return func(s *site) func() {
		next := startSynchronousStandby(s.t, s.postgres)
		s.hold()
		if cutOffFirst {
			next.cutOff()
			time.Sleep(6 * time.Second) // past the time that a request may take
			s.hold()
		}
		undrag := func() {}
		if !cutOffFirst { // no job can start while every commit waits
			undrag = s.drag()
		}
		s.postgres.Kill()
		undrag()
		rig.Must(s.t, next.Promote(s.t.Context()))
		s.postgres = next.Postgres
		s.postgresLink.lead(next.Addr())
		return nil
	}
}

// leadToStandby points the address, for a while, at a standby that lacks the latest writes.
func leadToStandby(s *site) func() {
	stale := startStandby(s.t, s.postgres)
	stale.cutOff()
	s.hold()
	s.postgresLink.lead(stale.Addr())
	s.postgresLink.cut()
	s.hold()
	s.postgresLink.lead(s.postgres.Addr())
	return stale.Kill
}

// cutBeforeSync leaves a session waiting for ever with a post's body in hand, and the order lock held.
func cutBeforeSync(s *site) func() {
	s.postgresLink.trap.Store(new(private))
	testenv.Eventually(s.t, "a commit is cut", func() bool { return s.postgresLink.trap.Load() == nil })
	return nil
}

// pauseInTransaction freezes a program while one of its sessions holds a queue's turn, and leaves
// it frozen until the others have recovered.
func pauseInTransaction(name string) func(*site) func() {
	return func(s *site) func() {
		p := pick(s, s.named(name))
		db := connect(s.t, s.postgres.URL())
		defer db.Close(s.t.Context())
		defer s.drag()()
		// Its peers finish any transaction within a few round trips, so a lock that stays is the frozen one's.
		const lockHolder = `EXISTS (
			SELECT FROM pg_stat_activity JOIN pg_locks USING (pid)
			WHERE locktype = 'advisory' AND granted AND state = 'idle in transaction' AND state_change <= now() - interval '%s')`
		testenv.Eventually(s.t, name+" is frozen with a lock", func() bool {
			if !holds(s.t, db, fmt.Sprintf(lockHolder, "0")) {
				return false
			}
			s.signal(syscall.SIGSTOP, p.cmd.Process.Pid)
			time.Sleep(2 * pace)
			if holds(s.t, db, fmt.Sprintf(lockHolder, "200 ms")) {
				return true
			}
			s.signal(syscall.SIGCONT, p.cmd.Process.Pid)
			return false
		})
		s.down.Store(p)
		return func() { s.signal(syscall.SIGCONT, p.cmd.Process.Pid); s.down.Store(nil) }
	}
}
