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

// A timeline lacks the posts that fan-out has yet to deliver, so each read adds them. They are of
// two kinds. The newest few are in flight, and a read looks through them all. An older one makes its
// author lagging, and a read merges the recent sets of the lagging authors whom it follows.
//
// Only Postgres knows what has been delivered, and is asked now and then, beside the reads. An old
// answer costs merges that were not needed, and never a post.

// lag says that every post up to through has been delivered, except those by the authors. It never changes.
type lag struct {
	through ids.Arrival
	authors []ids.User
	settled store.Settled // in another epoch, or of another Redis, it says nothing
}

// Pending returns what a timeline that is read after this snapshot may not have been pushed yet:
// any post by the lagging sources, and the given posts by the others.
func (s *Snapshot) Pending(sources []ids.User) (lagging []ids.User, inFlight []ids.Post) {
	if s.lag == nil {
		return sources, nil
	}
	for _, post := range s.arrivals.all.after(s.lag.through) {
		if ids.Has(sources, post.Author) {
			inFlight = append(inFlight, post.ID)
		}
	}
	return ids.Intersect(sources, s.lag.authors), inFlight
}

// updateLag takes in what Postgres has said of delivery, if anything, and bounds the posts in flight and the tails.
func (s *Snapshot) updateLag(said *lag, opts Options) {
	if said != nil && said.settled.Epoch == s.Position.moment.Epoch && said.settled.RedisChange == s.redis.Change && said.through >= s.arrivals.all.floor {
		s.lag = said
	}
	if s.lag != nil {
		if inFlight := s.arrivals.all.after(s.lag.through); len(inFlight) > min(opts.InFlight, opts.CatchUp) {
			authors := make([]ids.User, len(inFlight))
			for i, post := range inFlight {
				authors[i] = post.Author
			}
			wider := *s.lag
			wider.through, wider.authors = s.Position.newest, ids.Union(s.lag.authors, ids.SetOf(authors))
			s.lag = &wider
		}
	}
	s.arrivals.all.trim(opts.CatchUp)
	s.arrivals.backdated.trim(opts.CatchUp)
}

// patienceForProgress is how long a refresh waits to learn what is pending, when it has no idea.
// Going on without costs each read a merge of all its sources.
const patienceForProgress = 200 * time.Millisecond

// keepTrackOfDelivery asks Postgres how far delivery has got, if the answer could spare reads some
// work. It reports whether it waited for the answer.
func (c *Cache) keepTrackOfDelivery(ctx context.Context, s *Snapshot) (waited bool) {
	if s.lag != nil {
		if len(s.lag.authors) > 0 || len(s.arrivals.all.after(s.lag.through)) > c.opts.InFlight/8 {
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
	authors := make([]ids.User, len(progress.Lagging))
	for i, lagging := range progress.Lagging {
		authors[i] = lagging.Author
	}
	p.answer.Store(&lag{through: progress.Through, authors: authors, settled: progress.Settled})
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
