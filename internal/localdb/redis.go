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

// StartRedis starts a server on the data in dir, with the append-only file on.
// args go to the server's command line and override the defaults, as in
// "--appendonly", "no". Servers that replicate from one another need the same
// password: give each the same "--requirepass". ctx bounds only the start.
func StartRedis(ctx context.Context, dir string, args ...string) (*Redis, error) {
	bin, err := redisProgram.find(os.Getenv("PATH"))
	if err != nil {
		return nil, err
	}
	r := &Redis{bin: bin, args: args}
	r.server = server{
		name: "redis", dir: dir, command: r.prepare, ping: r.answers,
		stopSignal: syscall.SIGTERM, crashSignal: syscall.SIGKILL,
	}
	if i := slices.Index(args, "--requirepass"); i >= 0 && i+1 < len(args) {
		r.password = args[i+1]
	}
	if err := r.start(ctx); err != nil {
		return nil, err
	}
	return r, nil
}

// URL returns the server's URL, password included.
func (r *Redis) URL() string {
	u := url.URL{Scheme: "redis", User: url.UserPassword("", r.password), Host: r.Addr()}
	return u.String()
}

func (r *Redis) prepare(context.Context) (*exec.Cmd, error) {
	if err := os.MkdirAll(r.path("-data"), 0o700); err != nil {
		return nil, err
	}
	// The password goes in a file because anyone can read a command line. A
	// restart keeps the file, in which Sentinel and CONFIG REWRITE save state.
	if r.proc == nil {
		config := fmt.Appendf(nil, "bind 127.0.0.1\nport %d\nrequirepass %[2]q\nmasterauth %[2]q\nappendonly yes\nsave \"\"\n", r.port, r.password)
		if err := os.WriteFile(r.path(".conf"), config, 0o600); err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(r.bin, append([]string{r.path(".conf")}, r.args...)...)
	cmd.Dir = r.path("-data")
	return cmd, nil
}

func (r *Redis) answers(ctx context.Context) error {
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
