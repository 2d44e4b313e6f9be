package pg

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/fanline/fanline/internal/platform/metrics"
)

// standbyTimeout is how long a standby has for a query, before the primary is asked instead.
const standbyTimeout = 500 * time.Millisecond

// Standbys takes heavy reads off the primary, without ever giving an answer that is out of date.
//
// Each query goes to a standby together with a probe, which shows whether that server had replayed
// the required point. If it had not, or if it fails or is slow, the query runs again on the primary,
// and the standby is passed over until its next good health check.
type Standbys struct {
	primary  *DB
	all      []*standby
	required atomic.Pointer[Point]
	turn     atomic.Uint64

	onStandby, onPrimary prometheus.Counter
}

// NewStandbys reads FANLINE_POSTGRES_REPLICA_URLS, which may be empty. It connects to nothing: a
// standby is first used after a good Check.
func NewStandbys(primary *DB, urls string, m *metrics.Set) (*Standbys, error) {
	all, err := parseStandbys(urls)
	if err != nil {
		return nil, err
	}
	for _, standby := range all {
		standby.metrics = m
	}
	return &Standbys{
		primary: primary, all: all,
		onStandby: m.HeavyReads.WithLabelValues("standby"), onPrimary: m.HeavyReads.WithLabelValues("primary"),
	}, nil
}

// Close releases the connections to the standbys.
func (s *Standbys) Close() {
	for _, standby := range s.all {
		standby.close()
	}
}

// Listed reports whether there is any standby, usable or not.
func (s *Standbys) Listed() bool { return len(s.all) > 0 }

// Require has every read that begins from now on see the point. Calls must not overlap, and must come
// in the order in which their points were read.
func (s *Standbys) Require(point Point) {
	if s.Listed() {
		s.required.Store(&point)
	}
}

// Source is where a Select runs. On a *DB it sees all that is committed. On *Standbys it sees at least
// the point last required, so only a caller who knows that point to be new enough may use them.
type Source interface {
	// read runs the query, perhaps twice: first on a standby, where its result counts only if accept says so.
	read(ctx context.Context, q query, accept func() bool) error
}

// query is a statement, and what to do with its rows.
type query struct {
	sql     string
	args    []any
	collect func(pgx.Rows) error
}

// Select is a query that a standby could answer.
type Select[T any] struct {
	SQL  string
	Scan pgx.RowToFunc[T]
	// Accept, if set, judges a standby's rows. If it refuses them, the primary is asked.
	Accept func(rows []T) bool
}

// Run returns the query's rows.
func (s Select[T]) Run(ctx context.Context, from Source, args ...any) (found []T, err error) {
	collect := func(rows pgx.Rows) (err error) {
		found, err = pgx.CollectRows(rows, s.Scan)
		return err
	}
	if err := from.read(ctx, query{s.SQL, args, collect}, func() bool { return s.Accept == nil || s.Accept(found) }); err != nil {
		return nil, err
	}
	return found, nil
}

func (db *DB) read(ctx context.Context, q query, _ func() bool) error {
	rows, _ := db.Query(ctx, q.sql, q.args...) // the error comes through rows
	return q.collect(rows)
}

func (s *Standbys) read(ctx context.Context, q query, accept func() bool) error {
	required := s.required.Load()
	if good := s.next(required); good != nil {
		err := good.read(ctx, *required, q)
		switch {
		case err == nil && accept():
			s.onStandby.Inc()
			return nil
		case ctx.Err() != nil: // no fault of the standby's
			return ctx.Err()
		case err != nil:
			good.standby.passOver(good, err)
		}
	}
	s.onPrimary.Inc()
	return s.primary.read(ctx, q, accept)
}

// next takes turns among the standbys that were last found good in the required epoch. It returns nil if there is none.
func (s *Standbys) next(required *Point) *health {
	if required == nil {
		return nil
	}
	var usable []*health
	for _, standby := range s.all {
		if h := standby.health.Load(); h.fault == nil && h.epoch == required.Epoch {
			usable = append(usable, h)
		}
	}
	if len(usable) == 0 {
		return nil
	}
	return usable[s.turn.Add(1)%uint64(len(usable))]
}

// read runs the query on the standby, and fails unless that had first got as far as required. One
// batch is one transaction, so the probe and the query meet the same server even behind a pooler.
func (h *health) read(ctx context.Context, required Point, q query) error {
	var batch pgx.Batch
	h.queueProbe(&batch, required, new(probe))
	batch.Queue(q.sql, q.args...).Query(q.collect)
	return h.send(ctx, &batch)
}

var errSlow = fmt.Errorf("it did not answer in %v", standbyTimeout)

func (h *health) send(ctx context.Context, batch *pgx.Batch) error {
	ctx, cancel := context.WithTimeout(ctx, standbyTimeout)
	defer cancel()
	err := h.standby.db.SendBatch(ctx, batch).Close()
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return errSlow
	}
	return err
}
