package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"

	"github.com/fanline/fanline/internal/dev/localdb"
)

// host is one system's private Postgres and Redis, and its own processes. Every
// system gets its own, set up alike, so that CPU and memory have one owner.
type host struct {
	dir         string
	postgres    *localdb.Postgres
	redisServer *localdb.Redis
	redis       *redis.Client
	emptyRedis  int64 // bytes that Redis used before anything was stored
	services    map[component]*exec.Cmd
}

func (h *host) start(ctx context.Context) (err error) {
	h.services = map[component]*exec.Cmd{}
	if h.dir, err = os.MkdirTemp("", "fanline-bench-"); err != nil {
		return err
	}
	if h.postgres, err = localdb.StartPostgres(ctx, h.dir, "-c", "fsync=on", "-c", "synchronous_commit=on",
		"-c", "shared_buffers=512MB", "-c", "max_wal_size=8GB", "-c", "checkpoint_timeout=1h"); err != nil {
		return err
	}
	if h.redisServer, err = localdb.StartRedis(ctx, h.dir); err != nil {
		return err
	}
	options, err := redis.ParseURL(h.redisServer.URL())
	if err != nil {
		return err
	}
	h.redis = redis.NewClient(options)
	h.emptyRedis, err = h.redisBytes(ctx)
	return err
}

// serve starts a service, and waits until it listens on addr if there is one.
func (h *host) serve(ctx context.Context, c component, cmd *exec.Cmd, addr string) error {
	logFile, err := os.Create(h.logPath(c))
	if err != nil {
		return err
	}
	defer logFile.Close()
	cmd.Stdout, cmd.Stderr = logFile, logFile
	if err := cmd.Start(); err != nil {
		return err
	}
	h.services[c] = cmd
	if addr == "" {
		return nil
	}
	return await(ctx, string(c)+" to listen", startTimeout, func() (bool, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		return err == nil && conn.Close() == nil, nil
	})
}

func (h *host) logPath(c component) string { return filepath.Join(h.dir, string(c)+".log") }

// lastWords returns the end of each service's log.
func (h *host) lastWords() (words string) {
	for c := range h.services {
		if text, _ := os.ReadFile(h.logPath(c)); len(text) > 0 {
			words += fmt.Sprintf("\n--- %s\n%s", c, text[max(0, len(text)-1500):])
		}
	}
	return words
}

// tidy does now the upkeep that a bulk load would cause during a timed round.
func (h *host) tidy(ctx context.Context) error {
	conn, err := pgx.Connect(ctx, h.postgres.URL())
	if err != nil {
		return err
	}
	_, vacuumErr := conn.Exec(ctx, "vacuum analyze")
	_, checkpointErr := conn.Exec(ctx, "checkpoint")
	return errors.Join(vacuumErr, checkpointErr, conn.Close(ctx))
}

// redisBytes returns all that Redis has allocated since it started, less the
// buffers of its connections, which do not grow with the readers.
func (h *host) redisBytes(ctx context.Context) (int64, error) {
	info := h.redis.InfoMap(ctx, "memory")
	used, usedErr := strconv.ParseInt(info.Item("Memory", "used_memory"), 10, 64)
	buffers, buffersErr := strconv.ParseInt(info.Item("Memory", "mem_clients_normal"), 10, 64)
	return used - buffers - h.emptyRedis, errors.Join(info.Err(), usedErr, buffersErr)
}

// stop saves nothing, since the data is removed.
func (h *host) stop() (err error) {
	for _, cmd := range h.services {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // reports the kill
	}
	if h.redis != nil {
		err = h.redis.Close()
	}
	if h.redisServer != nil {
		h.redisServer.Kill()
	}
	if h.postgres != nil {
		h.postgres.Kill()
	}
	return errors.Join(err, os.RemoveAll(h.dir))
}

// program prepares a command whose only FANLINE_ settings are those given: an
// inherited one could point the load at somebody's real server.
func program(ctx context.Context, settings []string, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path, args...)
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "FANLINE_") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	cmd.Env = append(cmd.Env, settings...)
	return cmd
}

func freeAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
