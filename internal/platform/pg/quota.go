package pg

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"
)

const (
	// spareConnections are left for operators, commands and processes that are starting.
	spareConnections = 5
	// leastConnections is what a process may use however full the server is.
	leastConnections = 2
)

// shareConnections sets how many connections this process may use, so that a fleet of any size
// queues for its connections instead of being refused them. While the server has room, each process
// may take an equal part of it. Once it has none, those with more than an equal share give way.
func (db *DB) shareConnections(ctx context.Context) error {
	var free, fleetUses, processes int
	// Of the server's limit, the role's and the database's, the one with least room counts.
	err := db.QueryRow(ctx, `
		WITH sessions AS (
			SELECT application_name, starts_with(application_name, $1) AS ours, usename = session_user AS same_role, datname = current_database() AS same_database
			FROM pg_stat_activity WHERE datid IS NOT NULL AND usesysid IS NOT NULL),
		limits (scope, most) AS (
			SELECT 'server', current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int UNION ALL
			SELECT 'role', rolconnlimit FROM pg_roles WHERE rolname = session_user AND rolconnlimit >= 0 UNION ALL
			SELECT 'database', datconnlimit FROM pg_database WHERE datname = current_database() AND datconnlimit >= 0)
		SELECT most - count(*) AS free, count(*) FILTER (WHERE ours), greatest(count(DISTINCT application_name) FILTER (WHERE ours), 1)
		FROM limits JOIN sessions ON CASE scope WHEN 'role' THEN same_role WHEN 'database' THEN same_database ELSE true END
		GROUP BY scope, most ORDER BY free LIMIT 1`, sessionPrefix).Scan(&free, &fleetUses, &processes)
	if err != nil {
		return fmt.Errorf("count connections: %w", err)
	}
	free -= spareConnections
	open := int(db.Stat().TotalConns())
	allowed := open + free/processes
	if free < processes {
		allowed = min(open, (free+fleetUses)/processes)
	}
	allowed = max(allowed, leastConnections)
	if err := errors.Join(db.quota.allow(ctx, allowed), db.writers.allow(ctx, half(allowed))); err != nil {
		return err
	}
	for range open - allowed {
		conn, err := db.Acquire(ctx)
		if err != nil {
			return err
		}
		_ = conn.Conn().Close(ctx) // the pool drops it either way
		conn.Release()
	}
	return nil
}

func half(n int) int { return (n + 1) / 2 }

// quota bounds the connections in use. A pgxpool cannot be resized, so the bound is applied by
// the hooks that it calls around each use.
type quota struct {
	slots    *semaphore.Weighted
	size     int
	withheld int // slots that nobody may use
}

func newQuota(size int) *quota { return &quota{slots: semaphore.NewWeighted(int64(size)), size: size} }

// allow changes the bound, and waits for any excess to be returned. Only one goroutine calls it.
func (q *quota) allow(ctx context.Context, n int) error {
	target := max(q.size-n, 0)
	for ; q.withheld < target; q.withheld++ {
		if err := q.slots.Acquire(ctx, 1); err != nil {
			return err
		}
	}
	q.slots.Release(int64(q.withheld - target))
	q.withheld = target
	return nil
}

// gaveUp marks the context of a caller who got no slot. It has ended, so the pool refuses it too.
type gaveUp struct{}

func (q *quota) TraceAcquireStart(ctx context.Context, _ *pgxpool.Pool, _ pgxpool.TraceAcquireStartData) context.Context {
	if q.slots.Acquire(ctx, 1) != nil {
		return context.WithValue(ctx, gaveUp{}, true)
	}
	return ctx
}

func (q *quota) TraceAcquireEnd(ctx context.Context, _ *pgxpool.Pool, data pgxpool.TraceAcquireEndData) {
	if data.Err != nil && ctx.Value(gaveUp{}) == nil {
		q.slots.Release(1)
	}
}

func (q *quota) TraceRelease(*pgxpool.Pool, pgxpool.TraceReleaseData) { q.slots.Release(1) }

// The pool takes its hooks only from a pgx.QueryTracer.

func (*quota) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

func (*quota) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) {}
