package pg

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// ErrRaced asks Retry and Tx to start again.
var ErrRaced = errors.New("lost a race with another transaction")

// A frozen or cut-off process must not keep its locks.
const begin = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '5s'"

// Tx runs fn in a transaction, again if it loses a race.
func Tx(ctx context.Context, db *pgxpool.Pool, fn func(pgx.Tx) error) error {
	return Retry(func() error { return pgx.BeginTxFunc(ctx, db, pgx.TxOptions{BeginQuery: begin}, fn) })
}

// Retry runs fn again, a few times, while it fails by deadlock or a lost race.
func Retry(fn func() error) (err error) {
	for range 5 {
		if err = fn(); !errors.Is(err, ErrRaced) && !hasClass(err, "40") {
			break
		}
	}
	return err
}

// IsBug reports whether Postgres rejected a statement for a reason that waiting will not mend.
func IsBug(err error) bool {
	return hasClass(err, "21", "22", "23", "42", "P0", "XX")
}

func hasClass(err error, classes ...string) bool {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		for _, class := range classes {
			if strings.HasPrefix(failure.Code, class) {
				return true
			}
		}
	}
	return false
}

// Query runs sql and scans each row into the fields of a T, in order.
func Query[T any](ctx context.Context, db Querier, sql string, args ...any) ([]T, error) {
	rows, _ := db.Query(ctx, sql, args...) // the error comes through rows
	return pgx.CollectRows(rows, pgx.RowToStructByPos[T])
}

// Column runs sql and returns its only column.
func Column[T any](ctx context.Context, db Querier, sql string, args ...any) ([]T, error) {
	rows, _ := db.Query(ctx, sql, args...) // the error comes through rows
	return pgx.CollectRows(rows, pgx.RowTo[T])
}

// Querier is a pool or a transaction.
type Querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// OrNull maps the zero value to NULL.
func OrNull[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}
