package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/config"
	"github.com/fanline/fanline/internal/localdb"
	"github.com/fanline/fanline/internal/service"
)

// world has users 0 to size-1, who all follow "star". The first size/50 of them wrote size/10
// posts. "wide" follows all those authors, and "usual" 200 of them.
type world struct {
	ctx    context.Context
	bin    string
	size   int
	record func(name string, figure fmt.Stringer)

	dir, addr, key string
	env            []string
	running        []*exec.Cmd
	sys            *service.System
}

func (w *world) run() {
	w.dir = get(os.MkdirTemp("", "fanline-corners-"))
	defer func() { must(os.RemoveAll(w.dir)) }()
	postgres := get(localdb.StartPostgres(w.ctx, w.dir, "-c", "shared_buffers=512MB", "-c", "max_wal_size=8GB"))
	defer func() { must(postgres.Stop()) }()
	redis := get(localdb.StartRedis(w.ctx, w.dir, "--appendonly", "no"))
	defer func() { must(redis.Stop()) }()
	defer func() {
		for _, cmd := range w.running {
			_, _ = cmd.Process.Kill(), cmd.Wait()
		}
	}()

	listener := get(new(net.ListenConfig).Listen(w.ctx, "tcp", "127.0.0.1:0"))
	w.addr, w.key = listener.Addr().String(), rand.Text()
	must(listener.Close())
	w.env = []string{
		"FANLINE_POSTGRES_URL=" + postgres.URL(), "FANLINE_REDIS_URL=" + redis.URL(), "FANLINE_API_KEYS=" + w.key,
		"FANLINE_LISTEN=" + w.addr, "FANLINE_ADMIN_LISTEN=127.0.0.1:0", "FANLINE_LOG_LEVEL=warn",
	}
	w.load()
	cfg := config.Default()
	cfg.PostgresURL, cfg.RedisURL = postgres.URL(), redis.URL()
	w.sys = get(service.Open(w.ctx, cfg, zap.NewNop()))
	defer w.sys.Close()
	for _, name := range []string{"api", "worker", "worker", "worker"} {
		w.start(name)
	}
	w.await(func() bool {
		conn, err := new(net.Dialer).DialContext(w.ctx, "tcp", w.addr)
		return err == nil && conn.Close() == nil
	})

	w.routes()
	w.rateLimit()
	w.duties()
	w.streams()
	w.commands()
	w.erasure()
}

func (w *world) load() {
	w.cli("", nil, "migrate")
	var file bytes.Buffer
	authors := w.size / 50
	for user := range w.size {
		fmt.Fprintf(&file, "%d,star\n", user)
		if user < authors {
			fmt.Fprintf(&file, "wide,%d\n", user)
		}
		if user < 200 {
			fmt.Fprintf(&file, "usual,%d\n", user)
		}
	}
	w.cli("`import follows`, n edges and users", &file, "import", "follows", "-")
	for i := range w.size / 10 {
		fmt.Fprintf(&file, `{"author":"%d","body":"post %d","created_at":%d}`+"\n", i%authors, i, 1_700_000_000+i)
	}
	w.cli("`import posts`, n/10 posts", &file, "import", "posts", "-")
}

func (w *world) program(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.ctx, filepath.Join(w.bin, name), args...)
	cmd.Env, cmd.Stderr = w.env, os.Stderr
	return cmd
}

func (w *world) start(name string) {
	cmd := w.program(name)
	must(cmd.Start())
	w.running = append(w.running, cmd)
}

func (w *world) cli(label string, stdin io.Reader, args ...string) {
	cmd := w.program("fanline", args...)
	cmd.Stdin = stdin
	w.time(label, 1, func(int) { must(cmd.Run()) })
}

// time records the median of n runs, unless the label is empty.
func (w *world) time(label string, n int, run func(i int)) {
	times := make([]time.Duration, n)
	for i := range times {
		start := time.Now()
		run(i)
		times[i] = time.Since(start)
	}
	if slices.Sort(times); label != "" {
		w.record(label, rounded(times[n/2]))
	}
}

func (w *world) await(done func() bool) {
	for deadline := time.Now().Add(5 * time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if must(w.ctx.Err()); time.Now().After(deadline) {
			panic("gave up waiting")
		}
	}
}

// open sends a request such as "GET /v1/status", which must succeed, and returns the answer's body.
func (w *world) open(request, body string) io.ReadCloser {
	method, path, _ := strings.Cut(request, " ")
	req := get(http.NewRequestWithContext(w.ctx, method, "http://"+w.addr+path, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+w.key)
	resp, err := http.DefaultClient.Do(req)
	if must(err); resp.StatusCode >= 300 {
		panic(fmt.Sprintf("%s: %s", request, get(io.ReadAll(resp.Body))))
	}
	return resp.Body
}

// answer holds the fields used here of any route's answer.
type answer struct {
	ID       string `json:"id"`
	Next     string `json:"next_cursor"`
	Sync     string `json:"sync_cursor"`
	Active   bool   `json:"active"`
	Pending  int    `json:"pending_posts"`
	Erasures int    `json:"pending_erasures"`
}

func (w *world) call(request, body string) (a answer) {
	resp := w.open(request, body)
	if data := get(io.ReadAll(resp)); len(data) > 0 {
		must(json.Unmarshal(data, &a))
	}
	must(resp.Close())
	return a
}

func (w *world) post(author string) string {
	return w.call("POST /v1/posts", `{"author":"`+author+`","body":"hello"}`).ID
}

func (w *world) drain() { w.await(func() bool { return w.call("GET /v1/status", "").Pending == 0 }) }
