// Package testenv gives each test a real Postgres database and Redis server of
// its own. A missing server fails the test; it never skips.
package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/fanline/fanline/internal/dev/localdb"
)

// patience is generous because it is only ever spent by a failing test.
const patience = 30 * time.Second

// shared is the test binary's Postgres server.
var shared struct {
	managed   bool // Main is running and will stop the server
	once      sync.Once
	dir       string
	server    *localdb.Postgres
	err       error
	databases atomic.Int64
}

// Main runs a package's tests, stops the Postgres server if one of them started it, and fails if
// they left a goroutine running. Call it from TestMain.
func Main(m *testing.M) {
	shared.managed = true
	code := m.Run()
	if shared.server != nil {
		shared.server.Kill()
	}
	if err := os.RemoveAll(shared.dir); err != nil {
		fmt.Fprintln(os.Stderr, "testenv:", err)
		code = 1
	}
	if code == 0 { // a failed test may have been cut off before it could stop things
		if err := leaks(); err != nil {
			fmt.Fprintln(os.Stderr, "testenv:", err)
			code = 1
		}
	}
	os.Exit(code)
}

// leaks reports the goroutines that do not end, given the time to.
func leaks() error {
	for deadline := time.Now().Add(patience); ; {
		if err := goleak.Find(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// Postgres returns the URL of a new, empty database that is dropped when the test ends.
func Postgres(t testing.TB) string {
	t.Helper()
	shared.once.Do(func() { shared.server, shared.err = startShared() })
	if shared.err != nil {
		t.Fatal(shared.err)
	}
	name := fmt.Sprintf("test_%d", shared.databases.Add(1))
	url, err := shared.server.CreateDatabase(context.Background(), name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := shared.server.DropDatabase(context.Background(), name); err != nil {
			t.Error(err)
		}
	})
	return url
}

func startShared() (_ *localdb.Postgres, err error) {
	if !shared.managed {
		return nil, errors.New("this package needs: func TestMain(m *testing.M) { testenv.Main(m) }")
	}
	if shared.dir, err = os.MkdirTemp("", "fanline-test-"); err != nil {
		return nil, err
	}
	// synchronous_commit stays on: turning it off changes when commits count as flushed.
	return localdb.StartPostgres(context.Background(), shared.dir,
		"-c", "fsync=off", "-c", "full_page_writes=off", "-c", "max_connections=500")
}

// Redis starts a server that lasts until the test ends. args are those of [localdb.StartRedis].
func Redis(t testing.TB, args ...string) *localdb.Redis {
	t.Helper()
	server, err := localdb.StartRedis(context.Background(), t.TempDir(), args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Kill)
	return server
}

// Slow leaves a test that takes many seconds out of `make quick`. `make test` runs it.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("slow")
	}
}

// Eventually waits until cond holds, and fails the test if it has not in 30 seconds.
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; !cond(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %s waiting for: %s", patience, what)
		}
		time.Sleep(pause)
	}
}
