package localdb

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"github.com/redis/go-redis/v9"
)

// Redis is a private Redis or Valkey server.
type Redis struct {
	server
	bin  string
	args []string
}

// StartRedis starts a server that saves nothing by itself, so it comes back from a restart empty or
// as of its last SAVE. args go to its command line and override the defaults. Servers that replicate
// from one another need the same "--requirepass". ctx bounds only the start.
func StartRedis(ctx context.Context, dir string, args ...string) (*Redis, error) {
	bin, err := redisProgram.find(ctx, os.Getenv("PATH"))
	if err != nil {
		return nil, err
	}
	r := &Redis{bin: bin, args: args}
	r.server = server{engine: r, name: "redis", dir: dir, crashSignal: syscall.SIGKILL}
	if i := slices.Index(args, "--requirepass"); i >= 0 && i+1 < len(args) {
		r.password = args[i+1]
	}
	if err := r.start(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

// URL returns the server's URL, password included. It names the user, as redis-cli needs.
func (r *Redis) URL() string {
	u := url.URL{Scheme: "redis", User: url.UserPassword("default", r.password), Host: r.Addr()}
	return u.String()
}

func (r *Redis) prepare() (*exec.Cmd, error) {
	if err := os.MkdirAll(r.path("-data"), 0o700); err != nil {
		return nil, err
	}
	// The password goes in a file because anyone can read a command line. A
	// restart keeps the file, in which Sentinel and CONFIG REWRITE save state.
	if r.cmd == nil {
		config := fmt.Appendf(nil, "bind 127.0.0.1\nport %d\nrequirepass %[2]q\nmasterauth %[2]q\nsave \"\"\n", r.port, r.password)
		if err := os.WriteFile(r.path(".conf"), config, 0o600); err != nil {
			return nil, err
		}
	}
	cmd := r.command(r.bin)
	cmd.Args, cmd.Dir = append([]string{r.bin, r.path(".conf")}, r.args...), r.path("-data")
	return cmd, nil
}

func (r *Redis) ping(ctx context.Context) error {
	// Dialling here keeps go-redis from retrying and logging refused connections.
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.Addr())
	if err != nil {
		return err
	}
	defer conn.Close()
	client := redis.NewClient(&redis.Options{
		Addr: r.Addr(), Password: r.password, Protocol: 2, MaxRetries: -1, ContextTimeoutEnabled: true,
		Dialer: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
	})
	return errors.Join(client.Ping(ctx).Err(), client.Close())
}
