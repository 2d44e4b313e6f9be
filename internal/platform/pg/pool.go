// Package pg opens Postgres, migrates it, runs transactions, and looks after a fleet's sessions.
package pg

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// DB is a pool of connections to the primary, whose queries find Fanline's tables by their bare names.
type DB struct {
	*pgxpool.Pool
	OnTableHeld func() // optional; see Migrate

	schema string
	pooled bool // the URL leads to a transaction pooler
	quota  *quota
	// Writes can all be kept waiting at once, for a lock or a standby. They get half of the
	// connections, so that reads go on.
	writers *quota
}

// Every hot query is a keyed lookup with one right plan. Queue tables swing between empty and
// huge faster than statistics follow, so sessions rule the other plans out and plan only once.
// The last two settings are what the promises rest on.
const sessionSettings = `
	SET plan_cache_mode = force_generic_plan; SET jit = off; SET max_parallel_workers_per_gather = 0;
	SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
	SET enable_material = off; SET default_transaction_isolation = 'read committed';
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') IN ('off', 'local')`

// Open connects to Postgres, directly or through a transaction pooler. Given "" as the schema, it
// finds an existing installation, or else chooses the place for a new one.
func Open(ctx context.Context, url, schema string) (*DB, error) {
	cfg, err := parseURL("FANLINE_POSTGRES_URL", url)
	if err != nil {
		return nil, err
	}
	db, err := open(ctx, cfg, schema)
	if err != nil {
		return nil, fmt.Errorf("connect to Postgres (check FANLINE_POSTGRES_URL): %w", err)
	}
	return db, nil
}

func open(ctx context.Context, cfg *pgxpool.Config, schema string) (_ *DB, err error) {
	db := &DB{schema: schema, quota: newQuota(int(cfg.MaxConns)), writers: newQuota(half(int(cfg.MaxConns)))}
	if err := db.inspect(ctx, cfg.ConnConfig); err != nil {
		return nil, err
	}
	params := cfg.ConnConfig.RuntimeParams
	params["application_name"] = sessionName(params["application_name"], db.pooled)
	if db.pooled { // sessions are shared, so nothing may be kept in them
		cfg.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	} else {
		params["search_path"] = pgx.Identifier{db.schema}.Sanitize()
		cfg.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, sessionSettings)
			return err
		}
	}
	cfg.ConnConfig.Tracer = db.quota
	if db.Pool, err = pgxpool.NewWithConfig(ctx, cfg); err != nil {
		return nil, err
	}
	return db, nil
}

const oldestVersion = 15

// inspect tells a pooler by the process id that it makes up for the handshake, refuses a server
// that would break a promise in a way that a session cannot override, and settles the schema.
func (db *DB) inspect(ctx context.Context, cfg *pgx.ConnConfig) error {
	cfg = cfg.Copy()
	cfg.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol
	conn, err := pgx.ConnectConfig(ctx, cfg)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var pid uint32
	var version int
	var encoding, commit, isolation string
	err = conn.QueryRow(ctx, `
		SELECT pg_backend_pid(), current_setting('server_version_num')::int / 10000, current_setting('server_encoding'),
			current_setting('synchronous_commit'), current_setting('transaction_isolation')`).Scan(&pid, &version, &encoding, &commit, &isolation)
	db.pooled = pid != conn.PgConn().PID()
	switch {
	case err != nil:
		return err
	case version < oldestVersion:
		return fmt.Errorf("the server is Postgres %d, and Fanline needs %d or later; https://www.postgresql.org/download/ has packages for every system",
			version, oldestVersion)
	case encoding != "UTF8" && encoding != "SQL_ASCII": // the latter stores bytes as they come
		return fmt.Errorf("the database's encoding is %s, which cannot hold every post; create it with ENCODING 'UTF8'", encoding)
	case db.pooled && commit == "off":
		return errors.New("synchronous_commit is off, so a crash could lose acknowledged writes; run ALTER ROLE CURRENT_USER SET synchronous_commit = on")
	case db.pooled && isolation != "read committed":
		return fmt.Errorf("transactions default to %s; run ALTER ROLE CURRENT_USER SET default_transaction_isolation = 'read committed'", isolation)
	}
	db.schema, err = chooseSchema(ctx, conn, db.schema, db.pooled)
	return err
}

// ErrStandby is the refusal of a server whose data may be out of date.
var ErrStandby = errors.New("the server is a standby, not the primary")

// Ready reports why the primary cannot be reached, if it cannot. A pooler can change servers under
// an open connection, so on meeting a standby it has every connection made, and so checked, again.
func (db *DB) Ready(ctx context.Context) error {
	var standby bool
	if err := db.QueryRow(ctx, "SELECT pg_is_in_recovery()").Scan(&standby); err != nil || !standby {
		return err
	}
	db.Reset()
	return ErrStandby
}

// Installation names the live database that this process works on. A copy holds the same rows as
// its original, and a copy of the server's files even the same oids, so only the server's start
// tells every kind apart. That also changes at a restart or a failover, but then it changes for all
// of the installation's processes.
func (db *DB) Installation(ctx context.Context) (name string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	err = db.QueryRow(ctx, `
		SELECT concat_ws('/', extract(epoch FROM pg_postmaster_start_time()), oid, 'cache_state'::regclass::oid)
		FROM pg_database WHERE datname = current_database() AND NOT pg_is_in_recovery()`).Scan(&name)
	return name, err
}
