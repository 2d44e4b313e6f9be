// Package localdb runs private Postgres and Redis servers on loopback, as
// children of this process, for development, tests and benchmarks.
//
// A server keeps its data, log and generated password in the directory it is
// given, under names that begin with "postgres" or "redis", so one of each can
// share a directory.
package localdb

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	pollEvery    = 10 * time.Millisecond
	pingTimeout  = 5 * time.Second
	startTimeout = 5 * time.Minute // crash recovery of a large database is slow
	stopTimeout  = time.Minute
	portAttempts = 5
)

var errPortTaken = errors.New("its port is taken")

// server is the life cycle that Postgres and Redis share.
type server struct {
	name     string
	dir      string
	password string
	port     int

	stopSignal  syscall.Signal // save, then exit
	crashSignal syscall.Signal // exit at once, leaving no child behind

	// command prepares the directory, which is locked, and describes the server's process.
	command func(context.Context) (*exec.Cmd, error)
	// ping succeeds once the server takes queries with our password.
	ping func(context.Context) error

	mu   sync.Mutex
	proc *process
}

// Addr returns the server's host:port.
func (s *server) Addr() string { return loopback(s.port) }

// Password returns the password that URL carries.
func (s *server) Password() string { return s.password }

// PID returns the id of the server's latest process.
func (s *server) PID() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.proc.cmd.Process.Pid
}

// Stop shuts the server down cleanly and waits for it. Stopping a server that
// is not running does nothing.
func (s *server) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stop()
}

// Kill ends the server as a crash would, with nothing saved, and waits for it.
func (s *server) Kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.proc.signal(s.crashSignal)
	<-s.proc.done
}

// Restart starts the server again with the same port, password and data,
// stopping it first if it is running.
func (s *server) Restart(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.stop(); err != nil {
		return err
	}
	return s.launch(ctx)
}

func (s *server) stop() error {
	s.proc.signal(s.stopSignal)
	select {
	case <-s.proc.done:
		return nil
	case <-time.After(stopTimeout):
		s.proc.signal(s.crashSignal)
		<-s.proc.done
		return fmt.Errorf("%s did not stop within %s and was killed; see %s", s.name, stopTimeout, s.path(".log"))
	}
}

// start launches the server for the first time. A port found free can be taken
// before the server binds it, hence the retries.
func (s *server) start(ctx context.Context) (err error) {
	if s.dir, err = filepath.Abs(s.dir); err != nil {
		return err
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return fmt.Errorf("start %s: %w", s.name, err)
	}
	for range portAttempts {
		if s.port, err = freePort(); err != nil {
			break
		}
		if err = s.launch(ctx); !errors.Is(err, errPortTaken) {
			break
		}
	}
	return err
}

func (s *server) launch(ctx context.Context) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("start %s in %s: %w", s.name, s.dir, err)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()

	lock, err := lockFile(ctx, s.path(".lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	if s.password == "" {
		if s.password, err = keptPassword(s.path(".password")); err != nil {
			return err
		}
	}
	cmd, err := s.command(ctx)
	if err != nil {
		return err
	}
	// The server and its children inherit the lock, so it lasts exactly as
	// long as something can write to the data.
	proc, err := spawn(cmd, s.path(".log"), s.crashSignal, lock)
	if err != nil {
		return err
	}
	if err := s.awaitReady(ctx, proc); err != nil {
		proc.signal(s.crashSignal)
		<-proc.done
		return err
	}
	s.proc = proc
	return nil
}

func (s *server) awaitReady(ctx context.Context, proc *process) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, pingTimeout)
		err := s.ping(attempt)
		cancel()
		if err == nil {
			return nil
		}
		select {
		case <-proc.done:
			output := proc.output()
			if strings.Contains(output, "already in use") || strings.Contains(output, "Address in use") {
				return fmt.Errorf("%w:\n%s", errPortTaken, output)
			}
			return fmt.Errorf("it ended with %s:\n%s", proc.cmd.ProcessState, output)
		case <-ctx.Done():
			return fmt.Errorf("%w; it last answered: %w", ctx.Err(), err)
		case <-time.After(pollEvery):
		}
	}
}

// path names one of the server's own files.
func (s *server) path(suffix string) string { return filepath.Join(s.dir, s.name+suffix) }

// keptPassword reads the password at path, generating it on first use.
func keptPassword(path string) (string, error) {
	kept, err := os.ReadFile(path)
	if len(kept) > 0 || (err != nil && !errors.Is(err, fs.ErrNotExist)) {
		return string(kept), err
	}
	password := rand.Text()
	return password, os.WriteFile(path, []byte(password), 0o600)
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
