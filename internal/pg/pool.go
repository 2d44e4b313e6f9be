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
// The last two settings are what the promises rest on.
const sessionSettings = `
	SET plan_cache_mode = force_generic_plan; SET jit = off; SET max_parallel_workers_per_gather = 0;
	SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
	SET enable_material = off; SET default_transaction_isolation = 'read committed';
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`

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

	cfg.ConnConfig.RuntimeParams["client_encoding"] = "UTF8"

	pooled, err := inspect(ctx, cfg.ConnConfig)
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

// inspect tells a pooler by the process id that it makes up for the handshake, and refuses a
// server whose settings would break a promise and cannot be overridden.
func inspect(ctx context.Context, cfg *pgx.ConnConfig) (pooled bool, err error) {
	conn, err := pgx.ConnectConfig(ctx, cfg)
	if err != nil {
		return false, err
	}
	var pid uint32
	var encoding, commit, isolation string
	err = conn.QueryRow(ctx, `
		SELECT pg_backend_pid(), current_setting('server_encoding'), current_setting('synchronous_commit'), current_setting('transaction_isolation')`,
		pgx.QueryExecModeSimpleProtocol).Scan(&pid, &encoding, &commit, &isolation)
	pooled = pid != conn.PgConn().PID()
	switch err = errors.Join(err, conn.Close(ctx)); {
	case err != nil:
	case encoding != "UTF8" && encoding != "SQL_ASCII": // the latter stores bytes as they come
		err = fmt.Errorf("the database's encoding is %s, which cannot hold every post; create it with ENCODING 'UTF8'", encoding)
	case pooled && commit == "off":
		err = errors.New("synchronous_commit is off, so a crash could lose acknowledged writes; run ALTER ROLE CURRENT_USER SET synchronous_commit = on")
	case pooled && isolation != "read committed":
		err = fmt.Errorf("transactions default to %s; run ALTER ROLE CURRENT_USER SET default_transaction_isolation = 'read committed'", isolation)
	}
	return pooled, err
}
