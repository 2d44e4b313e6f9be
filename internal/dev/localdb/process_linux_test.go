package localdb

import (
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

func TestServersDieWithTheirParent(t *testing.T) {
	const dirVariable = "LOCALDB_DOOMED_PARENT_DIR"
	startBoth := func(dir string) (*Postgres, *Redis) {
		pg, err := StartPostgres(t.Context(), dir, "-c", "fsync=off")
		check(t, err)
		r, err := StartRedis(t.Context(), dir)
		check(t, err)
		return pg, r
	}
	if dir := os.Getenv(dirVariable); dir != "" {
		startBoth(dir)
		check(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}

	t.Parallel()
	dir := t.TempDir()
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), dirVariable+"="+dir)
	output, err := parent.CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.Exited() {
		t.Fatalf("the parent ended with %v, want a signal:\n%s", err, output)
	}
	// A survivor would still hold the directory.
	pg, r := startBoth(dir)
	check(t, errors.Join(pg.Stop(), r.Stop()))
}
