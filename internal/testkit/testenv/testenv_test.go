package testenv_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestDatabasesAreSeparateAndDropped(t *testing.T) {
	outer := connect(t, t, testenv.Postgres(t))
	if _, err := outer.Exec(t.Context(), "CREATE TABLE mine ()"); err != nil {
		t.Fatal(err)
	}
	t.Run("inner", func(inner *testing.T) {
		// The session outlives the subtest, and must not keep its database alive.
		if _, err := connect(inner, t, testenv.Postgres(inner)).Exec(inner.Context(), "CREATE TABLE mine ()"); err != nil {
			inner.Fatal(err)
		}
	})
	var left int
	err := outer.QueryRow(t.Context(), "SELECT count(*) FROM pg_database WHERE datname LIKE 'test%'").Scan(&left)
	if err != nil || left != 1 {
		t.Fatalf("%d test databases are left (%v), want 1", left, err)
	}
}

func TestEachRedisIsSeparate(t *testing.T) {
	if a, b := testenv.Redis(t), testenv.Redis(t); a.Addr() == b.Addr() || a.Password() == b.Password() {
		t.Fatalf("two servers share an address or password: %s, %s", a.URL(), b.URL())
	}
}

// connect opens a session that lasts as long as the test owner.
func connect(t, owner *testing.T, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	owner.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}
