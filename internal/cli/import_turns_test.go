package cli_test

import (
	"strings"
	"testing"

	"github.com/fanline/fanline/internal/dev/localdb"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

func TestAnImportKeepsItsTurnWithNoTransactionOpen(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	s := newImportSite(t)
	finish := s.stalledImport("1,kim,,first,\n")
	testenv.Eventually(t, "the import holds no lock", func() bool {
		return len(s.texts("SELECT query FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'")) == 0
	})

	second := make(chan struct{})
	go func() {
		defer close(second)
		s.imports("author,body,reply_to\nlee,second,1\n", "1 added", "posts") // refused, if it did not wait
	}()
	renewed := s.texts("SELECT renewed_at::text FROM import_lease")[0]
	testenv.Eventually(t, "the lease outlasts its term", func() bool {
		return len(s.texts("SELECT holder FROM import_lease WHERE renewed_at > $1::text::timestamptz + interval '6 seconds'", renewed)) > 0
	})
	if out, err := finish(""); err != nil {
		t.Error(out)
	}
	<-second
}

func TestAnImportThatLostItsTurnTouchesNothing(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	s := newImportSite(t)
	paused := s.stalledImport("1,kim,,from the paused,\n")
	// Its renewals have no effect from here on, as if the process were frozen.
	_, err := s.DB.Exec(t.Context(), `
		CREATE FUNCTION freeze_lease() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.renewed_at = now() - interval '1 minute'; RETURN NEW; END $$;
		CREATE TRIGGER frozen BEFORE UPDATE ON import_lease FOR EACH ROW WHEN (OLD.holder = '`+s.texts("SELECT holder FROM import_lease")[0]+`')
		EXECUTE FUNCTION freeze_lease()`)
	rig.Must(t, err)

	next := s.stalledImport("2,lee,,from the next,\n")
	if out, err := paused("3,kim,,from the paused,\n"); err == nil || !strings.Contains(out, "lost its turn") {
		t.Errorf("the paused import said:\n%s", out)
	}
	if out, err := next(""); err != nil || !strings.Contains(out, "2 added") {
		t.Errorf("the next import said:\n%s", out)
	}
	s.has("authors", []string{"filler", "lee"}, s.texts("SELECT author_name FROM live_posts ORDER BY 1"))
}

// The standby is named but never connects, and someone cancels each wait for it. Postgres then
// reports the commit as a success, with a warning.
func TestAnImportSucceedsOnlyOnceReplicated(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	server, err := localdb.StartPostgres(t.Context(), t.TempDir(), "-c", "fsync=off")
	rig.Must(t, err)
	t.Cleanup(server.Kill)
	s := importSite{&rig.Process{System: rig.New(t, func(c *config.Config) { c.PostgresURL = server.URL() }).Open()}, t}
	files := map[string]string{"follows": "kim,lee\n", "posts": "id,author,body\n1,kim,hello\n"}
	for kind, file := range files {
		s.imports(file, "1 added", kind)
	}
	s.texts("ALTER SYSTEM SET synchronous_standby_names = 'absent'")
	s.texts("SELECT pg_reload_conf()::text")
	cancelWaits := func() int {
		return len(s.texts("SELECT pg_cancel_backend(pid)::text FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))
	}
	whileCancelling := func(run func()) (cancelled int) {
		done := make(chan struct{}, 1)
		go func() {
			run()
			done <- struct{}{}
		}()
		testenv.Eventually(t, "it ends", func() bool {
			cancelled += cancelWaits()
			return len(done) > 0
		})
		return cancelled
	}
	testenv.Eventually(t, "commits wait", func() bool {
		return whileCancelling(func() { _, _ = s.DB.Exec(t.Context(), "UPDATE users SET active = active") }) > 0
	})

	for kind, file := range files {
		whileCancelling(func() {
			if out, err := s.tryImport(file, kind); err == nil {
				t.Errorf("importing %s again succeeded with no standby:\n%s", kind, out)
			}
		})
	}
}
