// Package pg opens Postgres, migrates it, and runs transactions.
package pg

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Every hot query is a keyed lookup with one right plan. Queue tables swing between empty and
// huge faster than statistics follow, so sessions rule the other plans out and plan only once.
const sessionSettings = `
	SET plan_cache_mode = force_generic_plan; SET jit = off; SET max_parallel_workers_per_gather = 0;
	SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
	SET enable_material = off; SET default_transaction_isolation = 'read committed'`

// Open connects to Postgres, directly or through a transaction pooler.
func Open(ctx context.Context, url string) (*pgxpool.Pool, error) {
	cfg, err := pgxpool.ParseConfig(url)
	// The error can quote the password, and one with a bare slash ends up in the database's name.
	if err != nil || strings.Contains(cfg.ConnConfig.Host+cfg.ConnConfig.Database, "@") {
		return nil, errors.New("FANLINE_POSTGRES_URL cannot be read; write it as postgres://user:password@host:5432/database, with the password percent-encoded")
	}
	if !strings.Contains(url, "pool_max_conns") {
		cfg.MaxConns = 20
	}
	if cfg.ConnConfig.ConnectTimeout == 0 {
		cfg.ConnConfig.ConnectTimeout = 3 * time.Second
	}
	if cfg.PingTimeout == 0 { // or an idle connection that has gone silent takes a request with it
		cfg.PingTimeout = 500 * time.Millisecond
	}
	cfg.MaxConnLifetimeJitter = cfg.MaxConnLifetime / 4

	pooled, err := isPooled(ctx, cfg.ConnConfig)
	if err != nil {
		return nil, fmt.Errorf("connect to Postgres (check FANLINE_POSTGRES_URL): %w", err)
	}
	if pooled { // sessions are shared, so nothing may be kept in them
		cfg.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	} else {
		cfg.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, sessionSettings)
			return err
		}
	}
	return pgxpool.NewWithConfig(ctx, cfg)
}

// isPooled tells a pooler by the process id that it makes up for the handshake.
func isPooled(ctx context.Context, cfg *pgx.ConnConfig) (bool, error) {
	conn, err := pgx.ConnectConfig(ctx, cfg)
	if err != nil {
		return false, err
	}
	var pid uint32
	err = conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeSimpleProtocol).Scan(&pid)
	return pid != conn.PgConn().PID(), errors.Join(err, conn.Close(ctx))
}
