package pg

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

const (
	defaultSchema = "fanline"
	// firstRelease is the earliest schema version that can hold data. A lower one is what a failed
	// migration left behind.
	firstRelease = 4
)

// chooseSchema returns the Postgres schema for Fanline's tables: the one asked for, else that of
// an installation on the role's search path, else defaultSchema.
//
// A pooler keeps no session to hold a search path, so behind one only the role's own path counts.
func chooseSchema(ctx context.Context, conn *pgx.Conn, asked string, pooled bool) (string, error) {
	var onPath, current, path, role string
	var inDefault bool
	err := conn.QueryRow(ctx, `
		SELECT coalesce((SELECT nspname FROM pg_namespace WHERE oid = (SELECT relnamespace FROM pg_class WHERE oid = to_regclass('fanline_schema'))), ''),
			EXISTS (SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'fanline_schema'),
			coalesce(current_schema(), ''), current_setting('search_path'), current_user`, defaultSchema).Scan(&onPath, &inDefault, &current, &path, &role)
	if err != nil {
		return "", err
	}
	version, err := schemaVersion(ctx, conn)
	if err != nil {
		return "", err
	}
	if version < firstRelease {
		onPath = ""
	}
	schema := cmp.Or(asked, onPath, defaultSchema)

	// The first entry of the path may name a schema that does not exist yet.
	first, _, _ := strings.Cut(path, ",")
	first = strings.Replace(strings.Trim(first, `" `), "$user", role, 1)
	switch {
	case !pooled || schema == first || schema == cmp.Or(onPath, current):
		return schema, nil
	case asked == "" && current != "" && !inDefault: // a new installation goes where it can be reached
		return current, nil
	}
	return "", fmt.Errorf("behind a pooler, the role's search path must lead to the schema %q; %s", schema, ownRoleAdvice(schema))
}

func ownRoleAdvice(schema string) string {
	return "give Fanline a role of its own, and run ALTER ROLE that_role SET search_path = " + pgx.Identifier{schema}.Sanitize()
}

// schemaVersion is 0 for a database that was never migrated.
func schemaVersion(ctx context.Context, db Querier) (int, error) {
	versions, err := Column[int](ctx, db, "SELECT coalesce(max(version_id), 0) FROM fanline_schema")
	if hasClass(err, undefinedTable) {
		return 0, nil
	}
	if err != nil {
		return 0, fmt.Errorf("read the schema version: %w", err)
	}
	return versions[0], nil
}
