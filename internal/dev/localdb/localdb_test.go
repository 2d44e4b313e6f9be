package localdb

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// privateDir is out of reach of the account that Postgres runs as under root.
func privateDir(t *testing.T) string {
	t.Helper()
	parent := t.TempDir()
	check(t, os.Chmod(parent, 0o700))
	return filepath.Join(parent, "my data")
}

func query(ctx context.Context, url, sql string) (answer string, err error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, sql).Scan(&answer)
	return answer, err
}

func command(ctx context.Context, url string, args ...any) (string, error) {
	opts, err := redis.ParseURL(url)
	if err != nil {
		return "", err
	}
	client := redis.NewClient(opts)
	defer client.Close()
	return client.Do(ctx, args...).Text()
}

func TestPostgres(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), privateDir(t)
	pg, err := StartPostgres(ctx, dir, "-c", "work_mem=7MB")
	check(t, err)
	defer pg.Kill()

	const settings = `SELECT concat_ws(' ', current_setting('fsync'), current_setting('work_mem'),
		current_setting('listen_addresses'), pg_encoding_to_char(encoding), datcollate)
		FROM pg_database WHERE datname = current_database()`
	expect := func(url string) {
		t.Helper()
		if got, err := query(ctx, url, settings); got != "on 7MB 127.0.0.1 UTF8 C" {
			t.Fatalf("settings are %q (%v)", got, err)
		}
	}
	url, err := pg.CreateDatabase(ctx, "My App")
	check(t, err)
	expect(url)
	if again, err := pg.CreateDatabase(ctx, "My App"); again != url {
		t.Errorf("creating it again gave %q, %v", again, err)
	}
	if _, err := query(ctx, strings.Replace(url, pg.Password(), "wrong", 1), settings); err == nil {
		t.Error("a wrong password got in")
	}
	if _, err := StartPostgres(ctx, dir); !errors.Is(err, errInUse) {
		t.Errorf("a second start gave %v, want errInUse", err)
	}

	pg.Kill()
	if _, err := query(ctx, url, settings); err == nil {
		t.Error("a killed server answered")
	}
	check(t, pg.Restart(ctx))
	expect(url)

	check(t, syscall.Kill(pg.PID(), syscall.SIGKILL))
	check(t, pg.Restart(ctx))
	expect(url)

	check(t, pg.Stop())
	next, err := StartPostgres(ctx, dir, "-c", "work_mem=7MB")
	check(t, err)
	defer next.Kill()
	expect(next.databaseURL("My App"))
}

func TestRedis(t *testing.T) {
	t.Parallel()
	ctx, dir := t.Context(), privateDir(t)
	r, err := StartRedis(ctx, dir)
	check(t, err)
	defer r.Kill()

	expect := func(url string) {
		t.Helper()
		if got, err := command(ctx, url, "GET", "key"); got != "kept" {
			t.Fatalf("key is %q (%v)", got, err)
		}
	}
	url := r.URL()
	_, err = command(ctx, url, "SET", "key", "kept")
	check(t, err)
	_, err = command(ctx, url, "SAVE")
	check(t, err)
	if _, err := command(ctx, "redis://"+r.Addr(), "GET", "key"); err == nil {
		t.Error("got in without the password")
	}
	if _, err := StartRedis(ctx, dir); !errors.Is(err, errInUse) {
		t.Errorf("a second start gave %v, want errInUse", err)
	}

	r.Kill()
	check(t, r.Restart(ctx))
	expect(url)

	check(t, syscall.Kill(r.PID(), syscall.SIGSTOP))
	check(t, r.Stop())
	next, err := StartRedis(ctx, dir, "--requirepass", "a b@/c")
	check(t, err)
	defer next.Kill()
	expect(next.URL())
}

func TestFailedStartQuotesTheServer(t *testing.T) {
	t.Parallel()
	_, pgErr := StartPostgres(t.Context(), t.TempDir(), "-c", "fsync=off", "-c", "no_such_setting=1")
	_, redisErr := StartRedis(t.Context(), t.TempDir(), "--no_such_setting", "1")
	for _, err := range []error{pgErr, redisErr} {
		if err == nil || !strings.Contains(err.Error(), "no_such_setting") {
			t.Errorf("got %v, want the server's complaint", err)
		}
	}
}
