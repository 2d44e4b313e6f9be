//go:build linux

package chaos

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/dev/localdb"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

var postgresFaults = []fault{
	{"Postgres crash", stopPostgres(true), true},
	{"Postgres restart", stopPostgres(false), true},
	{"Postgres pause", func(s *site) func() { return s.pause(s.processesOf(s.postgres)...) }, true},
	{"Postgres failover", failOverPostgres(false), true},
	{"Postgres failover, standby cut off first", failOverPostgres(true), true},
	{"Postgres failover to a standby that is behind", goBack(promote), false},
	{"Postgres restored from a backup", goBack(restore), false},
	{"Postgres address leads to a standby", leadToStandby, true},
	{"commit cut before its Sync", cutBeforeSync, true},
	{"SIGSTOP api in a transaction", pauseInTransaction("api"), true},
	{"SIGSTOP scheduler in a transaction", pauseInTransaction("scheduler"), true},
}

func startPostgres(t *testing.T, connections int) *localdb.Postgres {
	server, err := localdb.StartPostgres(t.Context(), t.TempDir(), "-c", "fsync=off", "-c", fmt.Sprint("max_connections=", connections),
		"-c", "wal_keep_size=128MB", "-c", "wal_retrieve_retry_interval=200ms") // so that a standby can catch up, and soon
	rig.Must(t, err)
	t.Cleanup(server.Kill)
	return server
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
		s.excuseRecentTimelines()
		promote(s, next)
		s.moveTo(next)
		return s.replaceStandby
	}
}

// moveTo points the address at a new primary. The old one's standby stays in the APIs' settings,
// with whatever it has of the history that was lost.
func (s *site) moveTo(next standby) {
	s.history.noteFork()
	s.postgres = next.Postgres
	s.postgresLink.lead(next.Addr())
}

func promote(s *site, next standby) { rig.Must(s.t, next.Promote(s.t.Context())) }

// restore starts the copy as if it were the old server after a crash, so that it does not even begin
// a new Postgres timeline, and its log positions are those of the lost history over again.
func restore(s *site, backup standby) {
	backup.Kill()
	rig.Must(s.t, os.Remove(filepath.Join(backup.dir, "postgres-data", "standby.signal")))
	rig.Must(s.t, backup.Restart(s.t.Context()))
}

// goBack replaces Postgres with an older copy and keeps Redis. Acknowledged writes are lost, and the
// history forgets exactly those.
func goBack(makePrimary func(*site, standby)) func(*site) func() {
	return func(s *site) func() {
		older := startStandby(s.t, s.postgres)
		edited, deleted := s.publish(author(authors-1)), s.publish(author(15))
		var fork time.Time
		s.alone(func() {
			for _, p := range s.pollers { // or one could pass over a post that is deleted, and then comes back
				s.poll(p)
			}
			s.catchUp(older)
			older.cutOff()
			fork = time.Now()
			s.diverge(0)
			s.edit(edited)
			s.delete(deleted)
			s.warm()
		})
		s.hold()
		s.alone(func() {
			s.postgres.Kill()
			makePrimary(s, older)
			s.history.forget(fork)
			for _, w := range s.writers {
				w.fresh = nil
			}
			s.moveTo(older)
			s.diverge(1)
		})
		return s.replaceStandby
	}
}

// diverge changes one edge of each of several readers. Done on either side of a fork, it gives the same
// versions and user numbers to different things.
func (s *site) diverge(side int) {
	for r := steadyReaders; r < readers; r++ {
		if e := (edge{follows, reader(r), author(10 + side)}); !slices.ContainsFunc(s.writers, func(w *writer) bool { return w.unsure[e] }) {
			s.flip(e)
		}
	}
	s.publish(s.addAuthor())
}

func stopPostgres(crash bool) func(*site) func() {
	return func(s *site) func() {
		undrag := s.drag()
		if crash {
			s.postgres.Kill()
		}
		rig.Must(s.t, s.postgres.Stop())
		undrag()
		s.excuseRecentTimelines()
		s.hold()
		rig.Must(s.t, s.postgres.Restart(s.t.Context()))
		return nil
	}
}

func (s *site) processesOf(server *localdb.Postgres) []int {
	db := connect(s.t, server.URL())
	defer db.Close(s.t.Context())
	pids, err := pg.Column[int](s.t.Context(), db, "SELECT pid FROM pg_stat_activity")
	rig.Must(s.t, err)
	return append(pids, server.PID())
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
