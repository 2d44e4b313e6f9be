package feed

import (
	"context"
	"sync"

	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/platform/ids"
)

// refillBytes bounds the memory of the drafts that wait. A feed that finds no room is queued by a later read.
const refillBytes = 64 << 20

// refills is the queue of timelines that reads found cold or out of date. They are built a few at a
// time, so that after a Redis is emptied, most of the gate still goes to answering.
type refills struct {
	ctx    context.Context
	cancel context.CancelFunc

	mu       sync.Mutex
	waiting  []draft
	feeds    map[ids.Feed]bool // waiting or being built
	bytes    int
	builders int
	idle     chan struct{} // closed while there are no builders
}

func newRefills() *refills {
	q := &refills{feeds: map[ids.Feed]bool{}, idle: make(chan struct{})}
	q.ctx, q.cancel = context.WithCancel(context.Background())
	close(q.idle)
	return q
}

func (d draft) bytes() int {
	const overhead = 300
	size := overhead + 8*(len(d.view.Sources)+len(d.view.Unpushed)+len(d.view.Added)+len(d.view.Hidden))
	if d.old != nil {
		size += len(d.old.Entries.Packed) + 8*(len(d.old.Sources)+len(d.old.Merged)+len(d.old.Hidden))
	}
	return size
}

// refillLater queues the reading's timeline to be built or patched, unless it is queued already.
func (s *Service) refillLater(r *Reading) {
	d := draft{reader: r.Snapshot.Reader, source: r.Snapshot.Source(), epoch: r.Snapshot.Position.Epoch(), old: r.Timeline}
	if !r.partialView {
		d.view, d.hasView = r.View, true
	}
	q := s.refills
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.feeds[d.reader.Feed] || q.bytes > refillBytes {
		return
	}
	q.waiting, q.feeds[d.reader.Feed], q.bytes = append(q.waiting, d), true, q.bytes+d.bytes()
	s.deps.Metrics.RefillsWaiting.Set(float64(len(q.feeds)))
	if q.builders == 0 {
		q.idle = make(chan struct{})
	}
	if q.builders < max(s.opts.PostgresReads/4, 1) {
		q.builders++
		go s.refillAll()
	}
}

func (s *Service) refillAll() {
	for d, found := s.nextRefill(0); found; d, found = s.nextRefill(d.reader.Feed) {
		if err := s.refill(d); err != nil { // its next read tries again, and reports trouble with a server
			s.deps.Log.Debug("a timeline stays as it was", zap.Error(err))
		}
	}
}

// nextRefill takes the next draft in the place of the feed that is done. If there is none, the builder must end.
func (s *Service) nextRefill(done ids.Feed) (d draft, found bool) {
	q := s.refills
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.feeds, done)
	s.deps.Metrics.RefillsWaiting.Set(float64(len(q.feeds)))
	if len(q.waiting) == 0 {
		if q.builders--; q.builders == 0 {
			close(q.idle)
		}
		return d, false
	}
	d, q.waiting[0], q.waiting = q.waiting[0], draft{}, q.waiting[1:]
	q.bytes -= d.bytes()
	return d, true
}

func (s *Service) refill(d draft) error {
	ctx, cancel := context.WithTimeout(s.refills.ctx, upkeepTimeout)
	defer cancel()
	if err := ctx.Err(); err != nil {
		return err
	}
	if !d.hasView {
		err := s.gate(ctx, func() (err error) {
			d.view, err = s.deps.Graph.View(ctx, d.source, d.reader, versionOf(d.old))
			return err
		})
		if err != nil {
			return err
		}
	}
	return s.build(ctx, d)
}

// Refilled returns a channel that is closed once no timeline is waiting to be built, or being built.
func (s *Service) Refilled() <-chan struct{} {
	s.refills.mu.Lock()
	defer s.refills.mu.Unlock()
	return s.refills.idle
}

// Close gives up the timelines that are waiting to be built.
func (s *Service) Close() {
	s.refills.cancel()
	<-s.Refilled()
}
