//go:build linux

package chaos

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// event is something that befalls a crowd while it reads.
type event struct {
	name      string
	clustered bool
	empties   bool // timelines are really gone, so they must be rebuilt
	postgres  bool // Postgres is down while it strikes
	// prepare runs before the reads begin. Recovery is timed from the end of strike.
	prepare func(*crowd) (strike, mend func())
}

// events are in an order that changes Redis's topology as seldom as it can.
var events = []event{
	{name: "nothing", prepare: func(*crowd) (_, _ func()) { return func() {}, nil }},
	{name: "postgres-restart", postgres: true, prepare: func(c *crowd) (_, _ func()) {
		return func() { rig.Must(c.t, c.postgres.Restart(c.t.Context())) }, nil
	}},
	{name: "postgres-failover", postgres: true, prepare: func(c *crowd) (_, _ func()) {
		next := startSynchronousStandby(c.t, c.postgres)
		return func() { c.postgres.Kill(); promote(c.site, next); c.moveTo(next) }, nil
	}},
	{name: "redis-first-replica", prepare: func(c *crowd) (_, _ func()) {
		c.queue.forgetReplicas()
		return func() { c.spare.replicate(c.queue) }, func() { c.spare.do("REPLICAOF", "NO", "ONE") }
	}},
	{name: "redis-restart", prepare: func(c *crowd) (_, _ func()) {
		return func() { c.queue.Kill(); c.queue.restart() }, c.queue.keepAOF()
	}},
	{name: "redis-failover", prepare: func(c *crowd) (_, _ func()) {
		c.spare.replicate(c.queue)
		var catchUp, restartOld func()
		return func() {
			catchUp = c.spare.lag()
			time.Sleep(time.Second)
			restartOld = c.promoteSpare()
		}, func() { catchUp(); restartOld() }
	}},
	{name: "import", prepare: func(c *crowd) (_, _ func()) {
		return func() { c.importPost(c.anyAuthor(), time.Second) }, nil
	}},
	{name: "edges", prepare: func(c *crowd) (_, _ func()) { return c.changeEdges, nil }},
	{name: "redis-emptied", empties: true, prepare: func(c *crowd) (_, _ func()) {
		return func() { c.queue.do("FLUSHALL") }, nil
	}},
	{name: "cluster-new-node", clustered: true, prepare: func(c *crowd) (_, _ func()) {
		var remove func()
		return func() { remove = c.addPrimary(100, 0) }, func() { remove(); c.timelines.awaitAgreement(3) }
	}},
	{name: "cluster-primary-lost", clustered: true, empties: true, prepare: func(c *crowd) (_, _ func()) {
		return func() { c.losePrimary(c.timelines.primaries()[0], func() { time.Sleep(time.Second) }) }, nil
	}},
}

// changeEdges has a tenth of the readers each follow, unfollow or mute someone, 500 a second.
func (c *crowd) changeEdges() {
	var changes sync.WaitGroup
	for n, r := range c.random.Perm(len(c.following))[:len(c.following)/10] {
		method, e := http.MethodPut, edge{follows, reader(r), author(c.following[r][0])}
		switch n % 3 {
		case 0:
			method, c.following[r] = http.MethodDelete, c.following[r][1:]
		case 1:
			e.kind = mutes
		default:
			added := c.following[r][0]
			for slices.Contains(c.following[r], added) {
				added = c.random.IntN(c.authors)
			}
			e.author, c.following[r] = author(added), append(c.following[r], added)
		}
		changes.Go(func() {
			if r%sampleEvery == 0 {
				c.flip(e)
			} else {
				c.insist(method, e.path(), "")
			}
		})
		time.Sleep(2 * time.Millisecond)
	}
	changes.Wait()
}

// readLog is the reads of an open loop. Each span runs from when the read was due.
type readLog struct {
	mu               sync.Mutex
	answered, failed []span
	firstFailure     string
}

// keepReading goes round the readers, in a shuffled order, at a fixed rate.
func (c *crowd) keepReading() (log *readLog, stop func()) {
	const mostOpen = 8000 // leaves room under the limit on open files
	log, order := &readLog{}, c.random.Perm(len(c.following))
	var turns, open atomic.Int64
	return log, c.atRate(*readsPerSecond, func(due time.Time) {
		a := answer{body: "too many reads are unanswered"}
		if open.Add(1) <= mostOpen {
			a = c.readPage(order[int(turns.Add(1))%len(order)])
		}
		open.Add(-1)
		log.mu.Lock()
		defer log.mu.Unlock()
		if a.ok() {
			log.answered = append(log.answered, span{due, a.end})
		} else if log.failed = append(log.failed, span{due, time.Now()}); len(log.failed) == 1 {
			log.firstFailure = a.String()
		}
	})
}

func (log *readLog) lastFailure() time.Time {
	log.mu.Lock()
	defer log.mu.Unlock()
	if len(log.failed) == 0 {
		return time.Time{}
	}
	return log.failed[len(log.failed)-1].end
}

func (log *readLog) forgetFailures() {
	log.mu.Lock()
	defer log.mu.Unlock()
	log.failed = nil
}

// p99 is that of the answered reads that were due within the span.
func (log *readLog) p99(within span) time.Duration {
	times := []time.Duration{0}
	for _, read := range log.answered {
		if read.start.After(within.start) && read.start.Before(within.end) {
			times = append(times, read.end.Sub(read.start))
		}
	}
	slices.Sort(times)
	return times[len(times)*99/100]
}

func (c *crowd) measureEvent(e event, results *results) {
	const leadIn = 2 * time.Second
	strike, mend := e.prepare(c)
	stopPosting := c.keepPosting()
	defer stopPosting()
	log, stopReading := c.keepReading()
	defer stopReading()
	time.Sleep(leadIn)
	testenv.Eventually(c.t, "reads are served before the event", func() bool { return time.Since(log.lastFailure()) > leadIn })
	log.forgetFailures()

	rebuilt, patched, redelivered := c.count("api", rebuilds), c.count("api", "fanline_timeline_patches_total"), c.count(anyProgram, redeliveries)
	struck := span{start: time.Now()}
	strike()
	struck.end = time.Now()
	recovered, settled := c.watchRecovery(log, rebuilt)
	stopReading()
	stopPosting()

	var whileDown, otherwise int
	for _, read := range log.failed {
		if e.postgres && read.end.After(struck.start) && read.start.Before(struck.end) {
			whileDown++
		} else {
			otherwise++
		}
	}
	if otherwise > 0 {
		c.t.Logf("%s: reads failed from %s to %s after it began, the first with %s",
			e.name, log.failed[0].end.Sub(struck.start), log.lastFailure().Sub(struck.start), log.firstFailure)
	}
	count := rebuilt()
	share := float64(count) / float64(len(c.following))
	p99 := log.p99(span{struck.start, latest(recovered, struck.end.Add(c.round()))})
	recovery := fmt.Sprintf("%.1f s", recovered.Sub(struck.end).Seconds())
	if !settled {
		recovery = "over " + recovery
	}
	results.add("lasted\trebuilt\tshare\tpatched\tredelivered\tfailed, Postgres down\tfailed otherwise\tread p99\trecovery", e.name,
		fmt.Sprintf("%.1f s\t%d\t%.1f%%\t%d\t%d\t%d\t%d\t%d ms\t%s", struck.end.Sub(struck.start).Seconds(), count, 100*share,
			patched(), redelivered(), whileDown, otherwise, p99.Milliseconds(), recovery),
		settled && otherwise == 0 && (e.empties || share < 0.01))

	if !settled {
		c.warmAll()
	}
	c.awaitDelivery()
	c.fanline("", "verify", "--sample", "300")
	if mend != nil {
		mend()
		c.awaitDelivery()
	}
}

// round is how long it takes to read every feed once.
func (c *crowd) round() time.Duration {
	return time.Duration(len(c.following)) * time.Second / time.Duration(*readsPerSecond)
}

// watchRecovery returns the moment by which a new post was delivered, no more reads failed, and
// rebuilds were under one for a hundred reads. A timeline is found cold only when it is read, so it
// watches until every feed has been read since the last failure or burst of rebuilds, or gives up.
func (c *crowd) watchRecovery(log *readLog, rebuilt func() int) (at time.Time, settled bool) {
	const every, patience = 250 * time.Millisecond, time.Minute
	start, lastBurst := time.Now(), time.Time{}
	c.publish(author(0))
	published, delivered := time.Now(), time.Time{}
	for count, counted := rebuilt(), time.Now(); time.Since(start) < patience; time.Sleep(every) {
		if delivered.IsZero() && c.named("api")[0].hasDelivered(published) {
			delivered = time.Now()
		}
		before, reads := count, max(time.Since(counted), every).Seconds()*float64(*readsPerSecond)
		count, counted = rebuilt(), time.Now()
		if float64(count-before) > reads/100 {
			lastBurst = counted
		}
		if unsettled := latest(start, log.lastFailure(), lastBurst); !delivered.IsZero() && time.Since(unsettled) > c.round() {
			return latest(delivered, unsettled), true
		}
	}
	return time.Now(), false
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
