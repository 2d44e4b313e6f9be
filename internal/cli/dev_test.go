package cli_test

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/fanline/fanline/client"
	"github.com/fanline/fanline/internal/cli"
	"github.com/fanline/fanline/internal/rig"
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
