package testenv

import (
	"context"
	"testing"

	"github.com/fanline/fanline/internal/dev/localdb"
)

// Primary starts a Postgres server of the test's own, which it may stop or give standbys.
func Primary(t testing.TB) *localdb.Postgres {
	t.Helper()
	server, err := localdb.StartPostgres(context.Background(), t.TempDir(), "-c", "fsync=off", "-c", "wal_retrieve_retry_interval=100ms")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Kill)
	return server
}

// Standby starts a hot standby that streams from the server until the test ends.
func Standby(t testing.TB, primary *localdb.Postgres) *localdb.Postgres {
	t.Helper()
	server, err := primary.StartStandby(context.Background(), t.TempDir(), primary.Addr())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Kill)
	return server
}
