//go:build linux

package chaos

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/dev/localdb"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// standby is a hot standby, and the link by which it follows its primary.
type standby struct {
	*localdb.Postgres
	upstream *link
	dir      string
}

func startStandby(t *testing.T, primary *localdb.Postgres) standby {
	upstream, dir := newLink(t), t.TempDir()
	upstream.lead(primary.Addr())
	server, err := primary.StartStandby(t.Context(), dir, upstream.Addr().String())
	rig.Must(t, err)
	t.Cleanup(server.Kill)
	return standby{server, upstream, dir}
}

// startSynchronousStandby names the standby, so that no other can acknowledge in its place.
func startSynchronousStandby(t *testing.T, primary *localdb.Postgres) standby {
	s := startStandby(t, primary)
	db, standbyDB := connect(t, primary.URL()), connect(t, s.URL())
	defer db.Close(t.Context())
	defer standbyDB.Close(t.Context())
	run(t, standbyDB, fmt.Sprintf("ALTER SYSTEM SET primary_conninfo = 'postgres://postgres:%s@%s?sslmode=disable&application_name=successor'",
		primary.Password(), s.upstream.Addr()))
	run(t, standbyDB, "SELECT pg_reload_conf()")
	testenv.Eventually(t, "the standby gives its name", func() bool {
		return holds(t, db, "EXISTS (SELECT FROM pg_stat_replication WHERE application_name = 'successor' AND state = 'streaming')")
	})
	run(t, db, "ALTER SYSTEM SET synchronous_standby_names = 'successor'")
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

func (s *site) catchUp(of standby) { rig.Must(s.t, of.CatchUp(s.t.Context(), s.postgres)) }

// replaceStandby gives the APIs a new standby of the present primary to read from.
func (s *site) replaceStandby() {
	if s.standby.Postgres != nil {
		s.standby.Kill()
	}
	s.standby = startStandby(s.t, s.postgres)
	s.standbyLink.lead(s.standby.Addr())
}

// These befall the standby that the APIs read from, and last until the feeds have been checked.
var standbyFaults = []fault{
	{"standby replay paused", onStandby(pauseReplay), false},
	{"standby replay slow", onStandby(delayReplay), false},
	{"standby killed", onStandby(killStandby), false},
	{"standby frozen", onStandby(freezeStandby), false},
}

// onStandby does the fault and then makes the work that a standby takes: timelines to rebuild, before
// the APIs' next health check and after it, and posts for a new API process to load.
func onStandby(do func(*site) (mend func())) func(*site) func() {
	return func(s *site) func() {
		testenv.Eventually(s.t, "the APIs use the standby", func() bool {
			return !slices.ContainsFunc(s.named("api"), func(api *process) bool { return api.metric("fanline_standby_usable") == 0 })
		})
		mend := do(s)
		s.publish(author(authors - 1))
		s.dropTimelines()
		s.check(false)
		s.hold()
		s.dropTimelines()
		api := pick(s, s.named("api"))
		s.down.Store(api)
		api.terminate()
		api.start()
		api.awaitReady()
		s.down.Store(nil)
		s.hold()
		return func() { mend(); s.catchUp(s.standby) }
	}
}

func (s *site) dropTimelines() {
	for _, n := range s.timelines.primaries() {
		for _, key := range n.keys(viewKeys) {
			n.do("DEL", key)
		}
	}
}

func pauseReplay(s *site) func() {
	rig.Must(s.t, s.standby.PauseReplay(s.t.Context()))
	return func() {} // catching up resumes it
}

// delayReplay keeps the standby a little behind, so that it has some reads' positions and lacks others'.
func delayReplay(s *site) func() {
	upstream := []*link{s.standby.upstream}
	setDelay(upstream, 30*time.Millisecond)
	return func() { setDelay(upstream, 0) }
}

func killStandby(s *site) func() {
	s.standby.Kill()
	return func() { rig.Must(s.t, s.standby.Restart(s.t.Context())) }
}

func freezeStandby(s *site) func() {
	pids := s.processesOf(s.standby.Postgres)
	s.signal(syscall.SIGSTOP, pids...)
	thaw := func() { s.signal(syscall.SIGCONT, pids...); pids = nil }
	s.t.Cleanup(thaw) // a frozen session would outlive a failed test
	return thaw
}
