package pg

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A write whose wait for a synchronous standby was cut short stays visible on the primary. Its
// repeat then finds nothing to do, and Postgres makes no transaction wait that wrote nothing. So
// every write that somebody will be told about goes through Tx or a Write function, which run
// this statement too. Setting a sequence always writes to the log, takes no lasting lock, and
// leaves no dead row; the commit then waits for the standby to have it and all that came before.
const barrier = `SELECT setval('write_barrier', 1),
	CASE WHEN current_setting('synchronous_commit') IN ('off', 'local') THEN set_config('synchronous_commit', 'on', true) END`

// A frozen or cut-off process must not keep its locks. Tend covers the cases that this timeout misses.
const begin = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '5s'; "

// ErrRaced asks Retry and the functions that write to start again.
var ErrRaced = errors.New("lost a race with another transaction")

// Tx runs fn in a transaction, again if it loses a race. It succeeds only once all that fn wrote
// or saw would survive a failover to a synchronous standby.
func Tx(ctx context.Context, db *DB, fn func(pgx.Tx) error) error {
	return replicated(ctx, db, func(conn *pgx.Conn) error {
		return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{BeginQuery: begin + barrier}, fn)
	})
}

// Write is Tx for one statement, in one round trip.
func Write(ctx context.Context, db *DB, sql string, args ...any) error {
	return WriteBatch(ctx, db, func(batch *pgx.Batch) { batch.Queue(sql, args...) })
}

// WriteQuery is Write for a statement that returns rows, which it scans as Query does.
func WriteQuery[T any](ctx context.Context, db *DB, sql string, args ...any) (found []T, err error) {
	err = WriteBatch(ctx, db, func(batch *pgx.Batch) {
		batch.Queue(sql, args...).Query(func(rows pgx.Rows) (err error) {
			found, err = pgx.CollectRows(rows, pgx.RowToStructByPos[T])
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// WriteBatch is Write for the statements that queue adds. A retry calls queue again.
func WriteBatch(ctx context.Context, db *DB, queue func(*pgx.Batch)) error {
	return replicated(ctx, db, func(conn *pgx.Conn) error {
		var batch pgx.Batch // runs as one transaction
		batch.Queue(barrier)
		queue(&batch)
		return conn.SendBatch(ctx, &batch).Close()
	})
}

// LocalTx is Tx for Fanline's own bookkeeping, which nobody is told about. It waits for no standby.
func LocalTx(ctx context.Context, db *DB, fn func(pgx.Tx) error) error {
	return Retry(func() error {
		return pgx.BeginTxFunc(ctx, db, pgx.TxOptions{BeginQuery: begin + "SET LOCAL synchronous_commit = local"}, fn)
	})
}

// Retry runs fn again, a few times, while it fails by deadlock or a lost race.
func Retry(fn func() error) (err error) {
	for range 5 {
		if err = fn(); !errors.Is(err, ErrRaced) && !hasClass(err, transactionRollback) {
			break
		}
	}
	return err
}

// When an operator or a pooler cancels the wait for a standby, Postgres reports the commit as a
// success, with a warning. The warning is noted on the connection under this key.
const waitCancelled = "wait cancelled"

var errNotReplicated = errors.New("committed on the primary, but the wait for a synchronous standby was cancelled")

func noteCancelledWait(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.Routine == "SyncRepWaitForLSN" { // the text may be translated
		conn.CustomData()[waitCancelled] = true
	}
}

// replicated runs a transaction under Retry, and fails it if its wait for a standby was cancelled.
func replicated(ctx context.Context, db *DB, transact func(*pgx.Conn) error) error {
	if err := db.writers.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer db.writers.slots.Release(1)
	return Retry(func() error {
		return db.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
			notes := conn.Conn().PgConn().CustomData()
			delete(notes, waitCancelled)
			err := transact(conn.Conn())
			if _, cancelled := notes[waitCancelled]; cancelled {
				return errNotReplicated
			}
			return err
		})
	})
}
