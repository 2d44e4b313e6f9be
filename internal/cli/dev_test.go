package cli_test

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/fanline/fanline/client"
	"github.com/fanline/fanline/internal/cli"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// devSession is a running `fanline dev`.
type devSession struct {
	*client.Client
	said, key string
	stop      func()
}

func startDev(t *testing.T, args ...string) devSession {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	output, writer := io.Pipe()
	cmd := cli.Fanline()
	cmd.SetArgs(append([]string{"dev", "--listen=127.0.0.1:0", "--admin-listen=127.0.0.1:0"}, args...))
	cmd.SetOut(writer)
	done := make(chan error, 1)
	go func() {
		done <- cmd.ExecuteContext(ctx)
		_ = writer.Close()
	}()
	s := devSession{stop: sync.OnceFunc(func() {
		http.DefaultClient.CloseIdleConnections()
		cancel()
		if err := <-done; err != nil {
			t.Errorf("dev: %v", err)
		}
	})}
	t.Cleanup(s.stop)
	for lines := bufio.NewScanner(output); !strings.Contains(s.said, "other fanline commands"); s.said += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("dev ended after saying:\n%s", s.said)
		}
	}
	found := regexp.MustCompile(`API +(http\S+).*\n +API key +(\S+)`).FindStringSubmatch(s.said)
	s.Client, s.key = client.New(found[1], found[2]), found[2]
	return s
}

func TestDevKeepsItsDataAndKeyAndTheDemoKeepsApart(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	dir := t.TempDir()
	first := startDev(t, "--dir="+dir)
	rig.Must(t, first.Add(t.Context(), "ana", client.Following, "bo"))
	_, err := first.Publish(t.Context(), client.Draft{Author: "bo", Body: "kept"})
	rig.Must(t, err)
	for _, secret := range []string{"api-key", "env"} {
		info, err := os.Stat(filepath.Join(dir, secret))
		if rig.Must(t, err); info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", secret, info.Mode())
		}
	}
	first.stop()

	demo := startDev(t, "--dir="+dir, "--demo")
	if !regexp.MustCompile(`(?s)delivered in .*feed:\n[^\n]*Hello to all.*curl .*/console/.*/asynqmon/`).MatchString(demo.said) {
		t.Errorf("the demo said:\n%s", demo.said)
	}
	demo.stop()
	if left, _ := filepath.Glob(filepath.Join(dir, "demo-*")); len(left) > 0 {
		t.Errorf("the demo left %v behind", left)
	}

	second := startDev(t, "--dir="+dir)
	page, err := second.HomePage(t.Context(), "ana", client.HomeQuery{})
	rig.Must(t, err)
	if len(page.Items) != 1 || page.Items[0].Body != "kept" || second.key != first.key {
		t.Errorf("after a restart the feed is %+v and the key %s, which was %s", page.Items, second.key, first.key)
	}
}

func TestDevGivesAShellAllItNeeds(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const key = "it's-$HOME-0123456789"
	const show = `. "$0"; echo $FANLINE_URL $FANLINE_KEY $FANLINE_TOKEN_SECRETS $FANLINE_POSTGRES_URL $FANLINE_REDIS_URL`
	ctx, dir := t.Context(), t.TempDir()
	rig.Expect(t, strings.Contains(startDev(t, "--dir="+dir, "--api-keys="+key).said, key), false)
	shown, err := exec.CommandContext(ctx, "env", "-i", "sh", "-c", show, filepath.Join(dir, "env")).Output()
	set := strings.Fields(string(shown))
	if len(set) != 5 {
		t.Fatalf("the file sets %q (%v)", set, err)
	}

	rig.Must(t, client.New(set[0], set[1]).Add(ctx, "bo", client.Following, "ana"))
	token, err := execute(ctx, "token", "bo", "--token-secrets", set[2])
	rig.Must(t, err)
	_, err = client.New(set[0], strings.TrimSpace(token)).HomePage(ctx, "bo", client.HomeQuery{})
	rig.Must(t, err)
	out, err := execute(ctx, "verify", "--postgres-url", set[3], "--redis-url", set[4])
	rig.Must(t, err)
	rig.Expect(t, out, "Readers checked: 1 (1 right, 0 not cached, 0 wrong, 0 repaired).\n")
}
