package pg_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// asApp runs SQL in a session that is not Fanline's, and returns the session.
func asApp(t *testing.T, url, sql string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	rig.Must(t, err)
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	_, err = conn.Exec(t.Context(), sql)
	rig.Must(t, err)
	return conn
}

func publicTables(t *testing.T, conn *pgx.Conn) []string {
	tables, err := pg.Column[string](t.Context(), conn, "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")
	rig.Must(t, err)
	return tables
}

const appTables = "CREATE TABLE users (id int PRIMARY KEY); CREATE TABLE posts (id int PRIMARY KEY)"

func servesAFeed(t *testing.T, r *rig.Rig) {
	t.Helper()
	r.Config.Adaptive = false
	p := r.Start(rig.All)
	p.Follow("bo", "ana")
	p.Manual().Warm("bo")
	p.Post("ana", "hello")
	p.Drain()
	if got := p.Delivered("bo"); !slices.Equal(got, []string{"hello"}) {
		t.Errorf("bo has %q", got)
	}
}

func TestANewInstallationSharesADatabaseWithTheApp(t *testing.T) {
	t.Parallel()
	var app *pgx.Conn
	servesAFeed(t, rig.New(t, func(c *config.Config) { app = asApp(t, c.PostgresURL, appTables) }))
	if got := publicTables(t, app); !slices.Equal(got, []string{"posts", "users"}) {
		t.Errorf("the app's schema has %q", got)
	}
}

func TestEveryTableCanBePublished(t *testing.T) {
	t.Parallel()
	var app *pgx.Conn
	servesAFeed(t, rig.New(t, func(c *config.Config) { app = asApp(t, c.PostgresURL, "CREATE PUBLICATION everything FOR ALL TABLES") }))
	frozen, err := pg.Column[string](t.Context(), app, `
		SELECT tablename FROM pg_publication_tables JOIN pg_class c ON c.oid = format('%I.%I', schemaname, tablename)::regclass
		WHERE relreplident <> 'f' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)`)
	rig.Must(t, err)
	if len(frozen) > 0 {
		t.Errorf("%q have no replica identity, so their rows cannot be changed under a publication", frozen)
	}
}

func TestTheSchemaCanBeNamed(t *testing.T) {
	t.Parallel()
	r := rig.New(t, func(c *config.Config) { c.PostgresSchema = `My "feeds"` })
	servesAFeed(t, r)
	asApp(t, r.Config.PostgresURL, `SELECT FROM "My ""feeds""".posts`)
}

func TestASchemaWithClashingNamesIsRefusedAndLeftAsItWas(t *testing.T) {
	t.Parallel()
	url := testenv.Postgres(t)
	app := asApp(t, url, appTables)
	db, err := pg.Open(t.Context(), url, "public")
	rig.Must(t, err)
	defer db.Close()
	if _, err := db.Migrate(t.Context()); err == nil || !strings.Contains(err.Error(), "(posts, users); name another in FANLINE_POSTGRES_SCHEMA") {
		t.Errorf("got %v, want the names and the setting", err)
	}
	if got := publicTables(t, app); len(got) != 2 {
		t.Errorf("the app's schema has %q", got)
	}
}

func TestWhatAFailedMigrationLeftIsNotTakenForAnInstallation(t *testing.T) {
	t.Parallel()
	servesAFeed(t, rig.New(t, func(c *config.Config) {
		asApp(t, c.PostgresURL, appTables+"; CREATE TABLE fanline_schema AS SELECT 0::bigint AS version_id")
	}))
}
