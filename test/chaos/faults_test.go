//go:build linux

package chaos

import (
	"slices"
	"syscall"
	"time"

	"github.com/fanline/fanline/internal/testkit/testenv"
)

// fault is one way to fail. do returns at the moment from which recovery is timed: the fault's end
// or, for one that the system must route around, its start. It may return what is left to mend
// once the system has recovered.
type fault struct {
	name  string
	do    func(*site) (mend func())
	keeps bool // timelines must stay warm, but for those that it excuses
}

func faultsOf(clustered bool) []fault {
	faults := slices.Concat(redisFaults(clustered), postgresFaults, standbyFaults, []fault{
		{"every worker killed", killWorkers, true},
		{"every worker paused", pauseWorkers, true},
		{"an author throttled", throttle, true},
		{"an import of posts", importPosts, true},
	})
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
	return faults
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
		return len(s.queue.keys("asynq:*:active")) > 0 || s.t.Failed()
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

func killWorkers(s *site) func() {
	undrag := s.drag()
	for _, p := range s.named("worker") {
		p.kill()
	}
	undrag()
	s.hold()
	s.hold()
	for _, p := range s.named("worker") {
		p.start()
		p.awaitReady()
	}
	return nil
}

func pauseWorkers(s *site) func() {
	var pids []int
	for _, p := range s.named("worker") {
		pids = append(pids, p.cmd.Process.Pid)
	}
	return s.pause(pids...)
}

// throttle makes one author's posts wait while later ones by others are delivered.
func throttle(s *site) func() {
	slowed := author(20)
	s.fanline("", "throttle", slowed, "1")
	for range 10 {
		s.publish(slowed)
		s.readFollowerOf(slowed)
		time.Sleep(pace)
	}
	s.fanline("", "throttle", slowed, "default")
	return nil
}

// importPosts adds posts at the top of first pages, within them and far below.
func importPosts(s *site) func() {
	for _, age := range []time.Duration{0, time.Second, time.Hour} {
		name := author(s.random.IntN(authors))
		s.importPost(name, age)
		s.readFollowerOf(name)
	}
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
