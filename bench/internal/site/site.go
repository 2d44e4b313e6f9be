// Package site runs Fanline's built programs on a private Postgres and Redis, on loopback.
// Like package must, it panics on any error.
package site

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fanline/fanline/bench/internal/must"
	"github.com/fanline/fanline/internal/dev/localdb"
)

// Site is the servers, with the schema migrated, and the services started on them so far.
type Site struct {
	Dir              string // for temporary files
	Postgres         *localdb.Postgres
	Redis            *localdb.Redis
	Key, TokenSecret string
	Log              io.Writer // takes the services' warnings; os.Stderr at first
	API              Service   // the first API started, to which Call goes

	ctx     context.Context
	bin     string
	running []*exec.Cmd
}

// Service is a running api, worker or scheduler.
type Service struct {
	PID  int
	Addr string // where an API listens
}

// Run calls use with a new Site, and then stops and removes it. bin holds the programs.
func Run(ctx context.Context, bin string, postgresArgs []string, use func(*Site)) {
	s := &Site{ctx: ctx, bin: bin, Key: rand.Text(), TokenSecret: rand.Text() + rand.Text(), Log: os.Stderr}
	s.Dir = must.Get(os.MkdirTemp("", "fanline-bench-"))
	defer func() { must.Do(os.RemoveAll(s.Dir)) }()
	s.Postgres = must.Get(localdb.StartPostgres(ctx, s.Dir, postgresArgs...))
	defer s.Postgres.Kill()
	s.Redis = must.Get(localdb.StartRedis(ctx, s.Dir))
	defer s.Redis.Kill()
	defer func() {
		for _, cmd := range s.running {
			_, _ = cmd.Process.Kill(), cmd.Wait()
		}
	}()
	s.Fanline(nil, "migrate")
	use(s)
}

// program inherits no settings, since one could point the load at somebody's real server.
func (s *Site) program(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.ctx, filepath.Join(s.bin, name), args...)
	cmd.Env = []string{
		"FANLINE_POSTGRES_URL=" + s.Postgres.URL(), "FANLINE_REDIS_URL=" + s.Redis.URL(), "FANLINE_API_KEYS=" + s.Key,
		"FANLINE_TOKEN_SECRETS=" + s.TokenSecret, "FANLINE_ADMIN_LISTEN=127.0.0.1:0", "FANLINE_LOG_LEVEL=warn",
	}
	return cmd
}

// Fanline runs a command to its end.
func (s *Site) Fanline(stdin io.Reader, args ...string) {
	cmd := s.program("fanline", args...)
	cmd.Stdin = stdin
	if output, err := cmd.CombinedOutput(); err != nil {
		panic(fmt.Sprintf("fanline %s: %v\n%s", strings.Join(args, " "), err, output))
	}
}

// Start starts a service and, if it is an API, waits until it listens.
func (s *Site) Start(name string) Service {
	listener := must.Get(new(net.ListenConfig).Listen(s.ctx, "tcp", "127.0.0.1:0"))
	must.Do(listener.Close())
	cmd, addr := s.program(name), listener.Addr().String()
	cmd.Env, cmd.Stderr = append(cmd.Env, "FANLINE_LISTEN="+addr), s.Log
	must.Do(cmd.Start())
	s.running = append(s.running, cmd)
	service := Service{cmd.Process.Pid, addr}
	if name == "api" {
		s.awaitWithin(20*time.Second, "the API to listen", func() bool {
			conn, err := new(net.Dialer).DialContext(s.ctx, "tcp", addr)
			return err == nil && conn.Close() == nil
		})
		if s.API.PID == 0 {
			s.API = service
		}
	}
	return service
}

// Await waits until done says so, for up to five minutes.
func (s *Site) Await(done func() bool) { s.awaitWithin(5*time.Minute, "a result", done) }

func (s *Site) awaitWithin(patience time.Duration, what string, done func() bool) {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(10 * time.Millisecond) {
		if must.Do(s.ctx.Err()); time.Now().After(deadline) {
			panic("gave up waiting for " + what)
		}
	}
}

// Request makes a request from a line such as "GET /v1/status".
func (api Service) Request(ctx context.Context, credential, line, body string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	req := must.Get(http.NewRequestWithContext(ctx, method, "http://"+api.Addr+path, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+credential)
	return req
}

// Open sends a request with the API key, which must succeed, and returns the answer's body.
func (s *Site) Open(line, body string) io.ReadCloser {
	resp, err := http.DefaultClient.Do(s.API.Request(s.ctx, s.Key, line, body))
	if must.Do(err); resp.StatusCode >= 300 {
		panic(fmt.Sprintf("%s: %s", line, must.Get(io.ReadAll(resp.Body))))
	}
	return resp.Body
}

// Answer holds the fields that benchmarks use of any route's answer.
type Answer struct {
	ID       string `json:"id"`
	Next     string `json:"next_cursor"`
	Sync     string `json:"sync_cursor"`
	Active   bool   `json:"active"`
	Pending  int    `json:"pending_posts"`
	Erasures int    `json:"pending_erasures"`
}

// Call is Open, decoding the answer.
func (s *Site) Call(line, body string) (a Answer) {
	resp := s.Open(line, body)
	if data := must.Get(io.ReadAll(resp)); len(data) > 0 {
		must.Do(json.Unmarshal(data, &a))
	}
	must.Do(resp.Close())
	return a
}

// Post publishes a short post and returns its id.
func (s *Site) Post(author string) string {
	return s.Call("POST /v1/posts", `{"author":"`+author+`","body":"hello"}`).ID
}

// Drain waits until every accepted post is delivered.
func (s *Site) Drain() { s.Await(func() bool { return s.Call("GET /v1/status", "").Pending == 0 }) }
