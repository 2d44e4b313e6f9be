package pg

import (
	"errors"

	"github.com/jackc/pgx/v5"
)

// awaitReplay waits up to about 20 ms for the log to be replayed as far as $1. A standby that keeps up
// is still a moment behind the newest commit.
const awaitReplay = `
	WITH RECURSIVE naps (taken) AS (
		SELECT 0 UNION ALL
		SELECT taken + 1 FROM naps
		WHERE CASE WHEN taken < 20 AND pg_last_wal_replay_lsn() - '0/0' < $1::bigint THEN pg_sleep(0.001) IS NOT NULL END)
	SELECT max(taken) FROM naps`

// probe is what a server says of itself, just before it runs a query.
type probe struct {
	inRecovery    bool
	readCommitted bool   // so each statement sees all that was replayed before it began
	replayed      int64  // a log position
	reached       *int64 // of the primary's epoch; nil if the server has not heard of that
	hasWrites     bool   // the required post and change
}

var (
	errNotStandby = errors.New("it is a primary, not a standby")
	errIsolation  = errors.New("its transactions do not default to read committed")
	errBehind     = errors.New("it is behind the primary")
	errStranger   = errors.New("it does not have this primary's history: it was left behind by a failover or a restart, or is of another installation or database")
)

// queueProbe adds the statements that fill in found, and that fail the batch unless the server has
// the primary's history up to the point.
func (h *health) queueProbe(batch *pgx.Batch, required Point, found *probe) {
	batch.Queue(awaitReplay, required.LSN)
	batch.Queue(`
		SELECT pg_is_in_recovery(), current_setting('transaction_isolation') = 'read committed',
			coalesce(pg_last_wal_replay_lsn() - '0/0', 0)::bigint, (SELECT reached FROM epochs WHERE id = $1),
			(SELECT last_arrival >= $2 FROM post_log) AND (SELECT coalesce(max(seq), 0) >= $3 FROM changes)`,
		h.epoch, required.Arrival, required.Change).QueryRow(func(row pgx.Row) error {
		if err := row.Scan(&found.inRecovery, &found.readCommitted, &found.replayed, &found.reached, &found.hasWrites); err != nil {
			return err
		}
		return found.judge(required.LSN, h.reached)
	})
}

// judge says why the server may lack something that the primary had at lsn.
//
// A log position means nothing in another history. The epoch's row shows that the server descends from
// this primary, but a copy has that row too, and its own log may be long. So the row must also have
// reached as far as it had on the primary a moment ago: in a copy it stopped when they parted. One
// that parted within that moment is as good as the primary, unless it lacks a post or a change.
func (p *probe) judge(lsn, reached int64) error {
	switch {
	case !p.inRecovery:
		return errNotStandby
	case !p.readCommitted:
		return errIsolation
	case p.reached == nil:
		return errStranger
	case p.replayed < lsn:
		return errBehind
	case *p.reached < reached || !p.hasWrites:
		return errStranger
	}
	return nil
}
