//go:build linux

package chaos

import (
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

func redisFaults(clustered bool) []fault {
	faults := []fault{
		{"Redis flush", flush, false},
		{"Redis eviction", evict, false},
		{"Redis old snapshot", rollBack, true},
		{"Redis restart with AOF", restartWithAOF, true},
		{"Redis full, noeviction", fill("noeviction"), false},
		{"Redis full, allkeys-lru", fill("allkeys-lru"), false},
		{"Redis outage", outage, false},
		{"Redis pause", func(s *site) func() { return s.pause(pick(s, s.timelines.primaries()).PID()) }, true},
		{"queue flush", flushQueue, true},
	}
	if clustered {
		return append(faults,
			fault{"Redis failover", failOverCluster, true},
			fault{"Redis resharding", reshard, true},
			fault{"Redis new node", addNode, true},
			fault{"Redis primary lost", func(s *site) func() { s.losePrimary(pick(s, s.timelines.primaries()), s.hold); return nil }, true},
			fault{"queue outage", func(s *site) func() { return s.without(s.queue) }, true},
			fault{"queue planned failover", handOver, true})
	}
	return append(faults,
		fault{"Redis failover", failOver, true},
		fault{"Redis planned failover", handOver, true},
		fault{"Redis first replica", attachFirstReplica, true})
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
	return func() { rig.Must(s.t, os.RemoveAll(n.snapshotPath())) }
}

func restartWithAOF(s *site) func() {
	n := pick(s, s.timelines.primaries())
	mend := n.keepAOF()
	defer s.drag()()
	n.Kill()
	n.restart()
	return mend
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
	s.spare.replicate(s.queue)
	defer s.spare.lag()()
	s.hold()
	return s.promoteSpare()
}

func (s *site) promoteSpare() (mend func()) {
	old, next := s.queue, s.spare
	old.Kill()
	next.do("REPLICAOF", "NO", "ONE")
	next.link = old.link
	next.link.lead(next.Addr())
	s.timelines, s.queue, s.spare = cluster{next}, next, old
	return old.restart
}

func attachFirstReplica(s *site) func() {
	s.queue.forgetReplicas()
	s.spare.replicate(s.queue)
	s.hold()
	return func() { s.spare.do("REPLICAOF", "NO", "ONE") }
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
	defer s.timelines.replicaOf(old).lag()()
	s.hold()
	old.Kill()
	return old.restart
}

func reshard(s *site) func() {
	for moved := 0; moved < 4; {
		primaries := s.timelines.primaries()
		from, to := pick(s, primaries), pick(s, primaries)
		if slots := from.slots(); from != to && len(slots) > 0 {
			s.timelines.moveSlot(pick(s, slots), from, to, 1, pace)
			moved++
		}
	}
	return nil
}

func addNode(s *site) func() { return s.addPrimary(1, pace) }

// addPrimary gives a new node a quarter of the slots that hold timelines, moved as by moveSlot.
// Mending moves them back and removes the node.
func (s *site) addPrimary(batch int, rest time.Duration) (mend func()) {
	old := s.timelines
	s.timelines = old.withNewNode(s.t)
	s.timelines.awaitAgreement(4)
	added, owners := s.timelines[len(old)], map[string]*node{}
	for _, from := range old.primaries() {
		slots := from.slots()
		for _, slot := range slots[:(len(slots)+3)/4] {
			s.timelines.moveSlot(slot, from, added, batch, rest)
			owners[slot] = from
		}
	}
	return func() {
		for slot, owner := range owners {
			s.timelines.moveSlot(slot, added, owner, 100, 0)
		}
		id := added.id()
		testenv.Eventually(s.t, "every node knows that the new one has no slots", func() bool {
			return !slices.ContainsFunc(old, func(n *node) bool { return n.says(id, "CLUSTER", "SLOTS") })
		})
		added.Kill()
		for _, n := range old {
			n.do("CLUSTER", "FORGET", id)
		}
		s.timelines = old
	}
}

// losePrimary ends a Cluster primary and its replica, and after wait brings both back empty.
func (s *site) losePrimary(primary *node, wait func()) {
	s.excused += len(primary.keys(viewKeys))
	shard := cluster{primary, s.timelines.replicaOf(primary)}
	for _, n := range shard {
		rig.Must(s.t, os.RemoveAll(n.snapshotPath()))
	}
	for _, n := range shard {
		n.Kill()
	}
	wait()
	for _, n := range shard {
		n.restart()
	}
}
