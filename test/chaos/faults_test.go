//go:build linux

package chaos

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// fault is one way to fail. do returns at the moment from which recovery is timed: the fault's end
// or, for one that the system must route around, its start. It may return what is left to mend
// once the system has recovered.
type fault struct {
	name  string
	do    func(*site) (mend func())
	keeps bool // timelines have no reason to go cold
}

func faultsOf(clustered bool) []fault {
	faults := []fault{
		{"Redis flush", flush, false},
		{"Redis eviction", evict, false},
		{"Redis old snapshot", rollBack, false},
		{"Redis full, noeviction", fill("noeviction"), false},
		{"Redis full, allkeys-lru", fill("allkeys-lru"), false},
		{"Redis outage", outage, false},
		{"Redis pause", func(s *site) func() { return s.pause(pick(s, s.timelines.primaries()).PID()) }, !clustered},
		{"queue flush", flushQueue, true},
		{"Postgres crash", stopPostgres(true), false},
		{"Postgres restart", stopPostgres(false), false},
		{"Postgres pause", pausePostgres, true},
	}
	faults = append(faults, postgresFaults...)
	for _, name := range oneOfEach {
		faults = append(faults,
			fault{"kill -9 " + name, end(name, (*process).kill), true},
			fault{"SIGTERM " + name, end(name, (*process).terminate), true},
			fault{"SIGSTOP " + name, func(s *site) func() { return s.pause(pick(s, s.named(name)).cmd.Process.Pid) }, true})
	}
	for _, server := range []string{"Redis", "Postgres"} {
		faults = append(faults,
			fault{server + " link cut", onLinks(server, cut), true},
			fault{server + " link slow", onLinks(server, slow), true},
			fault{server + " link silent", onLinks(server, silence), true})
	}
	if clustered {
		return append(faults, fault{"Redis failover", failOverCluster, false}, fault{"Redis resharding", reshard, true},
			fault{"queue outage", func(s *site) func() { return s.without(s.queue) }, true},
			fault{"queue planned failover", handOver, true})
	}
	return append(faults, fault{"Redis failover", failOver, false}, fault{"Redis planned failover", handOver, false})
}

// hold is how long a fault lasts: either side of the programs' timeouts of one and two seconds.
func (s *site) hold() { time.Sleep(time.Duration(500+s.random.IntN(2000)) * time.Millisecond) }

// holdAndWatchCPU holds, and notes any program that spins meanwhile.
func (s *site) holdAndWatchCPU() {
	start, before := time.Now(), map[*process]float64{}
	for _, p := range s.all {
		before[p] = p.cpuSeconds()
	}
	time.Sleep(time.Second)
	s.hold()
	for _, p := range s.all {
		s.busiest = max(s.busiest, (p.cpuSeconds()-before[p])/time.Since(start).Seconds())
	}
}

// drag slows the links for a moment, so that the fault that follows catches work in flight.
func (s *site) drag() (end func()) {
	newcomer := s.addAuthor() // adaptive delivery may have left the others no follow to push to
	links := append(s.redisLinks(), s.postgresLink)
	setDelay(links, 25*time.Millisecond)
	time.Sleep(3 * pace)
	testenv.Eventually(s.t, "a job is running", func() bool {
		s.publish(newcomer)
		return len(s.queue.keys("asynq:*:active")) > 0
	})
	return func() { setDelay(links, 0) }
}

func setDelay(links []*link, delay time.Duration) {
	for _, l := range links {
		l.delay.Store(int64(delay))
	}
}

// end leaves the program down, so that its peers must do the recovering.
func end(name string, how func(*process)) func(*site) func() {
	return func(s *site) func() {
		p := pick(s, s.named(name))
		defer s.drag()()
		how(p)
		s.down.Store(p)
		return func() { p.start(); p.awaitReady(); s.down.Store(nil) }
	}
}

func (s *site) signal(sig syscall.Signal, pids ...int) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, sig) // a Postgres session may have just ended
	}
}

func (s *site) pause(pids ...int) func() {
	undrag := s.drag()
	s.signal(syscall.SIGSTOP, pids...)
	undrag()
	s.hold()
	s.hold()
	s.signal(syscall.SIGCONT, pids...)
	return nil
}

func onLinks(server string, do func(*site, []*link)) func(*site) func() {
	return func(s *site) func() {
		if server == "Redis" {
			do(s, s.redisLinks())
		} else {
			do(s, []*link{s.postgresLink})
		}
		return nil
	}
}

func cut(s *site, links []*link) {
	defer s.drag()()
	for _, l := range links {
		l.down.Store(true)
		defer l.down.Store(false)
		l.cut()
	}
	s.hold()
}

func slow(s *site, links []*link) {
	setDelay(links, time.Duration(50+s.random.IntN(550))*time.Millisecond)
	s.hold()
	setDelay(links, 0)
}

func silence(_ *site, links []*link) {
	for _, l := range links {
		l.forget()
	}
}

func flush(s *site) func() {
	defer s.drag()()
	pick(s, s.timelines.primaries()).do("FLUSHALL")
	return nil
}

// evict removes single keys, as Redis would, and so parts timelines' entries from their views.
func evict(s *site) func() {
	for range 5 {
		time.Sleep(pace)
		for _, n := range s.timelines.primaries() {
			if keys := n.keys(timelineKeys); len(keys) > 0 {
				n.do("DEL", pick(s, keys))
				n.do("DEL", pick(s, keys))
			}
		}
	}
	return nil
}

// rollBack brings back timelines that look whole and lack the latest posts.
func rollBack(s *site) func() {
	n := pick(s, s.timelines.primaries())
	n.do("SAVE")
	s.hold()
	n.Kill()
	n.restart()
	return func() {
		dir := n.client.ConfigGet(s.t.Context(), "dir").Val()["dir"]
		rig.Must(s.t, os.RemoveAll(filepath.Join(dir, "dump.rdb")))
	}
}

// fill sets a limit below what Redis uses when empty, so that nothing the programs drop helps.
func fill(policy string) func(*site) func() {
	return func(s *site) func() {
		primaries := s.timelines.primaries()
		for _, n := range primaries {
			n.do("CONFIG", "SET", "maxmemory-policy", policy, "maxmemory", 1)
		}
		s.holdAndWatchCPU()
		for _, n := range primaries {
			n.do("CONFIG", "SET", "maxmemory", 0)
		}
		return nil
	}
}

func outage(s *site) func() { return s.without(s.timelines...) }

func (s *site) without(nodes ...*node) func() {
	for _, n := range nodes {
		n.Kill()
	}
	s.holdAndWatchCPU()
	for _, n := range nodes {
		n.restart()
	}
	return nil
}

// flushQueue first stops the workers, so that there are jobs to lose.
func flushQueue(s *site) func() {
	for _, p := range s.named("worker") {
		s.signal(syscall.SIGSTOP, p.cmd.Process.Pid)
		defer s.signal(syscall.SIGCONT, p.cmd.Process.Pid)
	}
	s.publish(author(0))
	testenv.Eventually(s.t, "a job is queued", func() bool { return len(s.queue.keys("asynq:*:pending")) > 0 })
	rig.Must(s.t, s.queue.client.Del(s.t.Context(), s.queue.keys("asynq:*")...).Err())
	return nil
}

// failOver moves the address to a replica that is behind, as managed services do.
func failOver(s *site) func() {
	old, next := s.queue, s.spare
	next.replicate(old)
	defer next.lag()()
	s.hold()
	old.Kill()
	next.do("REPLICAOF", "NO", "ONE")
	next.link = old.link
	next.link.lead(next.Addr())
	s.timelines, s.queue, s.spare = cluster{next}, next, old
	return old.restart
}

// handOver moves the standalone server's work to the spare, and leaves the old primary up.
func handOver(s *site) func() {
	old, next := s.queue, s.spare
	old.handOver(next)
	if !s.clustered() {
		s.timelines = cluster{next}
	}
	s.queue, s.spare = next, old
	return func() { old.do("REPLICAOF", "NO", "ONE") } // a spare follows nobody
}

// failOverCluster leaves the Cluster to notice, and to promote a replica that is behind.
func failOverCluster(s *site) func() {
	old := pick(s, s.timelines.primaries())
	following := "slave " + old.id()
	next := s.timelines[slices.IndexFunc(s.timelines, func(n *node) bool { return n.says("myself,"+following, "CLUSTER", "NODES") })]
	defer next.lag()()
	s.hold()
	old.Kill()
	return old.restart
}

func reshard(s *site) func() {
	for moved := 0; moved < 4; {
		primaries := s.timelines.primaries()
		from, to := pick(s, primaries), pick(s, primaries)
		if keys := from.keys(timelineKeys); from != to && len(keys) > 0 {
			s.timelines.moveSlot(pick(s, keys), from, to)
			moved++
		}
	}
	return nil
}

func stopPostgres(crash bool) func(*site) func() {
	return func(s *site) func() {
		undrag := s.drag()
		if crash {
			s.postgres.Kill()
		}
		rig.Must(s.t, s.postgres.Stop())
		undrag()
		s.hold()
		rig.Must(s.t, s.postgres.Restart(s.t.Context()))
		return nil
	}
}

func pausePostgres(s *site) func() {
	conn, err := pgx.Connect(s.t.Context(), s.postgres.URL())
	rig.Must(s.t, err)
	defer conn.Close(s.t.Context())
	pids, err := pg.Column[int](s.t.Context(), conn, "SELECT pid FROM pg_stat_activity")
	rig.Must(s.t, err)
	return s.pause(append(pids, s.postgres.PID())...)
}
