package cache

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/platform/wake"
	"github.com/fanline/fanline/internal/store"
)

// patienceForProgress is how long a refresh waits to learn what is pending, when it has no idea.
// Going on without costs each read a merge of all its sources.
const patienceForProgress = 200 * time.Millisecond

// keepTrackOfDelivery asks Postgres how far delivery has got, if the answer could spare reads some
// work. It reports whether it waited for the answer.
func (c *Cache) keepTrackOfDelivery(ctx context.Context, s *Snapshot) (waited bool) {
	if s.lag != nil {
		if s.lag.lagging.exist() || len(s.arrivals.all.after(s.lag.through)) > c.opts.InFlight/8 {
			c.progress.start(store.ProgressOptions{Known: s.lag.settled, AtLeast: s.lag.through}, false)
		}
		return false
	}
	answered := c.progress.start(store.ProgressOptions{AtLeast: s.Position.newest}, true)
	if answered != nil {
		wake.Sleep(ctx, patienceForProgress, answered)
	}
	return answered != nil
}

// ReadProgress asks Postgres now how far delivery has got. The next Refresh takes in the answer.
func (c *Cache) ReadProgress(ctx context.Context) error {
	latest := c.latest.Load()
	wanted := store.ProgressOptions{AtLeast: latest.arrivals.all.floor}
	if latest.lag != nil {
		wanted.Known = latest.lag.settled
	}
	return c.progress.read(ctx, wanted)
}

// progressReader runs one query at a time, and rests twenty times as long as it took. Its cost grows
// with the number of lagging authors.
type progressReader struct {
	db       *pg.DB
	lagAfter time.Duration
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup
	answer   atomic.Pointer[lag]

	mu        sync.Mutex
	busy      bool
	struggled bool // the last query failed, or outlasted a refresh's patience
	restUntil time.Time
}

const (
	shortestRest    = 50 * time.Millisecond
	progressTimeout = time.Minute
)

func newProgressReader(db *pg.DB, lagAfter time.Duration) *progressReader {
	ctx, cancel := context.WithCancel(context.Background())
	return &progressReader{db: db, lagAfter: lagAfter, ctx: ctx, cancel: cancel}
}

// start begins a query and returns a signal of its end, or returns nil if it is too soon for one.
// An urgent one cuts short the rest after a quick one.
func (p *progressReader) start(wanted store.ProgressOptions, urgent bool) wake.Signal {
	p.mu.Lock()
	defer p.mu.Unlock()
	began := time.Now()
	if p.busy || p.ctx.Err() != nil || began.Before(p.restUntil) && (p.struggled || !urgent) || p.answer.Load() != nil {
		return nil
	}
	p.busy = true
	ended := wake.New()
	p.running.Go(func() {
		defer ended.Send()
		ctx, cancel := context.WithTimeout(p.ctx, progressTimeout)
		defer cancel()
		err := p.read(ctx, wanted) // reads report trouble with Postgres
		p.mu.Lock()
		defer p.mu.Unlock()
		took := time.Since(began)
		rest := max(shortestRest, 20*took)
		if err != nil {
			rest = time.Second
		}
		p.busy, p.struggled, p.restUntil = false, err != nil || took > patienceForProgress, time.Now().Add(rest)
	})
	return ended
}

func (p *progressReader) read(ctx context.Context, wanted store.ProgressOptions) error {
	wanted.LagAfter, wanted.MostLagging = p.lagAfter, math.MaxInt32
	progress, err := store.ReadProgress(ctx, p.db, wanted)
	if err != nil {
		return err
	}
	newest := make(map[ids.User]ids.Post, len(progress.Lagging))
	for _, lagging := range progress.Lagging {
		newest[lagging.Author] = lagging.Newest
	}
	p.answer.Store(&lag{through: progress.Through, lagging: &laggingAuthors{newest: newest}, settled: progress.Settled})
	return nil
}

// take returns the answer that has come since the last call, or nil.
func (p *progressReader) take() *lag { return p.answer.Swap(nil) }

func (p *progressReader) close() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.running.Wait()
}
