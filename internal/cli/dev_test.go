package cli_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fanline/fanline/client"
	"github.com/fanline/fanline/internal/rig"
	"github.com/fanline/fanline/internal/testenv"
)

func TestDevGivesAShellAllItNeeds(t *testing.T) {
	t.Parallel()
	const key = "it's-$HOME-0123456789"
	dir := t.TempDir()
	env := filepath.Join(dir, "env")
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		out, err := execute(ctx, "dev", "--dir", dir, "--api-keys", key, "--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0")
		same(t, strings.Contains(out, key), false)
		ended <- err
	}()
	defer func() {
		stop()
		rig.Must(t, <-ended)
		_, err := os.Stat(env)
		same(t, os.IsNotExist(err), true)
	}()

	var set []string
	testenv.Eventually(t, "the file sets five variables", func() bool {
		const show = `. "$0"; echo $FANLINE_URL $FANLINE_KEY $FANLINE_TOKEN_SECRETS $FANLINE_POSTGRES_URL $FANLINE_REDIS_URL`
		out, _ := exec.CommandContext(ctx, "env", "-i", "sh", "-c", show, env).Output()
		set = strings.Fields(string(out))
		return len(set) == 5
	})
	rig.Must(t, client.New(set[0], set[1]).Add(ctx, "bo", client.Following, "ana"))
	token, err := execute(ctx, "token", "bo", "--token-secrets", set[2])
	rig.Must(t, err)
	_, err = client.New(set[0], strings.TrimSpace(token)).HomePage(ctx, "bo", client.HomeQuery{})
	rig.Must(t, err)
	out, err := execute(ctx, "verify", "--postgres-url", set[3], "--redis-url", set[4])
	rig.Must(t, err)
	same(t, out, "Readers checked: 1 (1 right, 0 not cached, 0 wrong, 0 repaired).\n")
}
