package pg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/fanline/fanline/internal/platform/wake"
	"github.com/fanline/fanline/migrations"
)

// Migrate brings the schema up to date and returns how many migrations that took.
// It is safe to run twice at once, and behind a pooler.
//
// A migration gives way when a table that it must alter is held, as by a backup. Migrate then tells
// OnTableHeld, and tries again.
func (db *DB) Migrate(ctx context.Context) (applied int, err error) {
	for {
		n, err := db.migrateOnce(ctx)
		applied += n
		if !hasClass(err, lockNotAvailable, transactionRollback) {
			return applied, err
		}
		if db.OnTableHeld != nil {
			db.OnTableHeld()
		}
		if !wake.Sleep(ctx, 2*time.Second, nil) {
			return applied, err
		}
	}
}

func (db *DB) migrateOnce(ctx context.Context) (int, error) {
	if err := db.prepareSchema(ctx); err != nil {
		return 0, fmt.Errorf("migrate: %w", err)
	}
	locker, err := lock.NewPostgresTableLocker(lock.WithTableName("fanline_migration_lock"))
	if err != nil {
		return 0, err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDB(*db.Config().ConnConfig), migrations.FS,
		goose.WithTableName("fanline_schema"), goose.WithLocker(locker))
	if err != nil {
		return 0, err
	}
	applied, err := provider.Up(ctx)
	if partial, ok := errors.AsType[*goose.PartialError](err); ok {
		applied = partial.Applied
	}
	if err = errors.Join(err, provider.Close()); err != nil {
		return len(applied), fmt.Errorf("migrate: %w", err)
	}
	return len(applied), nil
}

// prepareSchema creates the Postgres schema if it is missing. It refuses one in which another
// program has taken a name that the migrations need, before they can leave half an installation.
func (db *DB) prepareSchema(ctx context.Context) error {
	names, err := tableNames()
	if err != nil {
		return err
	}
	var exists bool
	var taken []string
	err = db.QueryRow(ctx, `
		WITH present AS (SELECT relname::text FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1)
		SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1), ARRAY(SELECT relname FROM present WHERE relname = ANY($2) ORDER BY 1)`,
		db.schema, names).Scan(&exists, &taken)
	if err != nil {
		return err
	}
	if !exists { // IF NOT EXISTS alone would need the right to create schemas
		_, err := db.Exec(ctx, "CREATE SCHEMA IF NOT EXISTS "+pgx.Identifier{db.schema}.Sanitize())
		if err != nil && !hasClass(err, uniqueViolation) { // another migration has just made it
			return fmt.Errorf("create the schema %q: %w; have the database's owner create it for this role, or name another in FANLINE_POSTGRES_SCHEMA", db.schema, err)
		}
		return nil
	}
	if version, err := schemaVersion(ctx, db); err != nil || version > 0 || len(taken) == 0 {
		return err
	}
	advice := "name another in FANLINE_POSTGRES_SCHEMA"
	if db.pooled {
		advice = ownRoleAdvice(defaultSchema)
	}
	return fmt.Errorf("the schema %q has tables with names that Fanline needs (%s); %s", db.schema, strings.Join(taken, ", "), advice)
}

var createsTable = regexp.MustCompile(`(?m)^CREATE (?:UNLOGGED )?(?:TABLE|VIEW|SEQUENCE) (\w+)`)

// tableNames lists the tables, views and sequences that the migrations create.
func tableNames() (names []string, err error) {
	files, err := fs.Glob(migrations.FS, "*.sql")
	for _, file := range files {
		text, err := fs.ReadFile(migrations.FS, file)
		if err != nil {
			return nil, err
		}
		for _, match := range createsTable.FindAllStringSubmatch(string(text), -1) {
			names = append(names, match[1])
		}
	}
	return names, err
}

// CheckSchema refuses a schema older than this release's. A newer one is accepted, so that the
// previous release keeps running during an upgrade.
func (db *DB) CheckSchema(ctx context.Context) error {
	files, err := fs.Glob(migrations.FS, "*.sql")
	if err != nil {
		return err
	}
	version, err := schemaVersion(ctx, db)
	if err == nil && version < len(files) {
		return fmt.Errorf("the database schema %q is at version %d and this release needs %d: run `fanline migrate`", db.schema, version, len(files))
	}
	return err
}
