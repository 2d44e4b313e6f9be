package pg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"

	"github.com/fanline/fanline/migrations"
)

// Migrate brings the schema up to date and returns how many migrations that took.
// It is safe to run twice at once, and behind a pooler.
func Migrate(ctx context.Context, db *pgxpool.Pool) (int, error) {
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
	if err = errors.Join(err, provider.Close()); err != nil {
		return 0, fmt.Errorf("migrate: %w", err)
	}
	return len(applied), nil
}

// CheckSchema refuses a schema older than this release's. A newer one is accepted, so that the
// previous release keeps running during an upgrade.
func CheckSchema(ctx context.Context, db *pgxpool.Pool) error {
	files, err := fs.Glob(migrations.FS, "*.sql")
	if err != nil {
		return err
	}
	var version int
	err = db.QueryRow(ctx, "SELECT max(version_id) FROM fanline_schema").Scan(&version)
	if err != nil && !hasClass(err, "42P01") { // undefined table: never migrated
		return fmt.Errorf("read the schema version: %w", err)
	}
	if version < len(files) {
		return fmt.Errorf("the database schema is at version %d and this release needs %d: run `fanline migrate`", version, len(files))
	}
	return nil
}
