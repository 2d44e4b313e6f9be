package pg

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/platform/metrics"
	"github.com/fanline/fanline/internal/platform/wake"
)

const (
	checkEvery = time.Second
	// checkTimeout outlasts the time that a connection is given by default.
	checkTimeout = 5 * time.Second
	// recentNote is how old the epoch's note of progress may be, and still tell a standby from a copy.
	recentNote = 10 * time.Second
)

// standby is one of the URLs of FANLINE_POSTGRES_REPLICA_URLS.
type standby struct {
	address string
	config  *pgxpool.Config
	metrics *metrics.Set
	health  atomic.Pointer[health]

	checking sync.Mutex // held by a check
	db       *DB        // set once, by a check, before any health says that the standby is usable
}

// health is what a check found. It is never changed once published.
type health struct {
	fault error  // why the standby is passed over; nil if it is usable
	lag   *int64 // in bytes of log; nil if unknown

	standby        *standby
	epoch, reached int64 // the primary's row of epochs, at the time
}

var errUnchecked = errors.New("it has not been checked yet")

// StandbyStatus is how a standby looks to this process.
type StandbyStatus struct {
	Address  string `json:"address" doc:"The host and port in its URL"`
	Usable   bool   `json:"usable" doc:"Whether the answering process sends reads there"`
	Error    string `json:"error,omitzero" required:"false" doc:"Why it does not"`
	LagBytes *int64 `json:"lag_bytes,omitzero" required:"false" nullable:"false" doc:"How much of the primary's log it had yet to replay; absent if unknown"`
}

// Status returns what the latest checks and reads found, and asks no server.
func (s *Standbys) Status() []StandbyStatus {
	all := make([]StandbyStatus, len(s.all))
	for i, standby := range s.all {
		h := standby.health.Load()
		all[i] = StandbyStatus{Address: standby.address, Usable: h.fault == nil, LagBytes: h.lag}
		if h.fault != nil {
			all[i].Error = strings.Join(strings.Fields(h.fault.Error()), " ") // pgx gives each attempt to connect a line
		}
	}
	return all
}

// Check looks at every standby once.
func (s *Standbys) Check(ctx context.Context) {
	s.each(func(standby *standby) { _ = standby.check(ctx, s.primary) }) // Status has the outcome
}

// Watch checks each standby about once a second until ctx ends. A silent one holds up no other.
func (s *Standbys) Watch(ctx context.Context, log *zap.Logger) {
	s.each(func(standby *standby) {
		log := log.With(zap.String("standby", standby.address))
		usable := true
		for more := true; more; more = wake.Sleep(ctx, checkEvery, nil) {
			fault := standby.check(ctx, s.primary)
			if fault != nil && usable && ctx.Err() == nil {
				log.Warn("passing over a Postgres standby", zap.Error(fault))
			} else if fault == nil && !usable {
				log.Info("using a Postgres standby")
			}
			usable = fault == nil
		}
	})
}

func (s *Standbys) each(do func(*standby)) {
	var all sync.WaitGroup
	for _, standby := range s.all {
		all.Go(func() { do(standby) })
	}
	all.Wait()
}

// check holds the standby to what a read would ask of it now, and publishes the outcome.
func (s *standby) check(ctx context.Context, primary *DB) error {
	s.checking.Lock()
	defer s.checking.Unlock()
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	h := &health{standby: s}
	h.fault = s.examine(ctx, primary, h)
	s.health.Store(h)
	s.measure(h)
	return h.fault
}

// examine fills in h, and returns its fault.
func (s *standby) examine(ctx context.Context, primary *DB, h *health) error {
	if err := s.connect(ctx, primary.schema); errors.Is(err, errNotStandby) {
		return errNotStandby
	} else if err != nil {
		return err
	}
	var lsn int64
	err := primary.QueryRow(ctx, `
		SELECT id, reached, (pg_current_wal_flush_lsn() - '0/0')::bigint FROM epochs
		WHERE id = (SELECT id FROM current_epoch) AND noted_at > now() - $1::interval`, recentNote).Scan(&h.epoch, &h.reached, &lsn)
	if errors.Is(err, pgx.ErrNoRows) {
		return errors.New("it cannot be compared with the primary, to which no service has written lately")
	} else if err != nil {
		return fmt.Errorf("it cannot be compared with the primary: %w", err)
	}
	var batch pgx.Batch
	var found probe
	h.queueProbe(&batch, Point{LSN: lsn}, &found)
	err = h.send(ctx, &batch)
	if err == nil || errors.Is(err, errBehind) {
		h.lag = new(max(lsn-found.replayed, 0))
	}
	return err
}

// connect opens the pool if need be, and leaves a connection in it, which can take longer than a query may.
func (s *standby) connect(ctx context.Context, schema string) (err error) {
	if s.db == nil {
		if s.db, err = open(ctx, s.config.Copy(), schema); err != nil {
			return err
		}
	}
	return s.db.AcquireFunc(ctx, func(*pgxpool.Conn) error { return nil })
}

// passOver records a read's failure, unless a check has had a newer word than the one that it went by.
func (s *standby) passOver(wentBy *health, fault error) {
	h := &health{fault: fault, lag: wentBy.lag}
	if s.health.CompareAndSwap(wentBy, h) {
		s.measure(h)
	}
}

func (s *standby) measure(h *health) {
	usable, lag := 0.0, math.NaN()
	if h.fault == nil {
		usable = 1
	}
	if h.lag != nil {
		lag = float64(*h.lag)
	}
	s.metrics.StandbyUsable.WithLabelValues(s.address).Set(usable)
	s.metrics.StandbyLag.WithLabelValues(s.address).Set(lag)
}

func (s *standby) close() {
	s.checking.Lock()
	defer s.checking.Unlock()
	if s.db != nil {
		s.db.Close()
	}
}
