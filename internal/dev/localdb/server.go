// Package localdb runs private Postgres and Redis servers on loopback, as children of this process,
// for development, tests and benchmarks.
//
// A server keeps its data, log and generated password in the directory it is given, under names that
// begin with "postgres" or "redis", so one of each can share a directory. Its Stop, Kill and Restart
// must not be called concurrently.
package localdb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

const (
	pollEvery    = 10 * time.Millisecond
	pingTimeout  = 5 * time.Second
	startTimeout = 5 * time.Minute // crash recovery of a large database is slow
	stopTimeout  = time.Minute
)

// engine is what differs between Postgres and Redis.
type engine interface {
	// prepare readies the directory, which is locked, and returns the server's command.
	prepare() (*exec.Cmd, error)
	// ping succeeds once the server takes queries with our password.
	ping(context.Context) error
}

// server is the life cycle that Postgres and Redis share.
type server struct {
	engine      engine
	name, dir   string
	crashSignal syscall.Signal // exit at once, leaving no child behind
	password    string
	port        int

	inherited []*os.File    // what children are handed, the lock first; open during a launch
	cmd       *exec.Cmd     // the latest process
	done      chan struct{} // closed once it has been reaped
}

// Addr returns the server's host:port.
func (s *server) Addr() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(s.port)) }

// Password returns the password that URL carries.
func (s *server) Password() string { return s.password }

// PID returns the id of the server's latest process.
func (s *server) PID() int { return s.cmd.Process.Pid }

// Stop shuts the server down cleanly, if it is running, and waits for it.
func (s *server) Stop() error {
	s.signal(syscall.SIGINT)
	select {
	case <-s.done:
		return nil
	case <-time.After(stopTimeout):
		s.Kill()
		return fmt.Errorf("%s did not stop within %s and was killed; see %s", s.name, stopTimeout, s.path(".log"))
	}
}

// Kill ends the server as a crash would, with nothing saved, and waits for it.
func (s *server) Kill() {
	s.signal(s.crashSignal)
	<-s.done
}

// Restart stops the server and starts it again with the same port, password and data.
func (s *server) Restart(ctx context.Context) error {
	if err := s.Stop(); err != nil {
		return err
	}
	return s.launch(ctx)
}

// signal reaches even a paused server. It fails only if the server has gone, as every caller wants.
func (s *server) signal(sig syscall.Signal) {
	_ = s.cmd.Process.Signal(sig)
	_ = s.cmd.Process.Signal(syscall.SIGCONT)
}

// start launches the server on random ports until one is free. They are below the kernel's ephemeral
// range, so that no outgoing connection takes one while its server is down. So is Redis Cluster's
// bus, which listens 10,000 higher.
func (s *server) start(ctx context.Context) (err error) {
	if s.dir, err = filepath.Abs(s.dir); err != nil {
		return err
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	for range 20 {
		s.port, s.cmd = 12000+rand.IntN(10000), nil
		// Probing keeps pings from a stranger's server. Only the launch itself can hold the port.
		var probe net.Listener
		if probe, err = net.Listen("tcp", s.Addr()); err != nil {
			continue
		}
		_ = probe.Close()
		if err = s.launch(ctx); err == nil || !portTaken.MatchString(err.Error()) {
			break
		}
	}
	return err
}

var portTaken = regexp.MustCompile(`Address (already )?in use`) // glibc's wording, and musl's

func (s *server) launch(ctx context.Context) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("start %s in %s: %w", s.name, s.dir, err)
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()

	lock, err := lockFile(s.path(".lock"))
	if err != nil {
		return err
	}
	s.inherited = []*os.File{lock}
	defer func() {
		for _, f := range s.inherited {
			_ = f.Close()
		}
	}()
	if s.password == "" {
		if s.password, err = Secret(s.path(".password")); err != nil {
			return err
		}
	}
	cmd, err := s.engine.prepare()
	if err != nil {
		return err
	}
	if err := s.spawn(cmd); err != nil {
		return err
	}
	if err = s.awaitReady(ctx); err != nil {
		s.Kill()
	}
	return err
}

// command describes a child that inherits the lock, which so lasts as long as anything can write to the data.
func (s *server) command(path string) *exec.Cmd {
	cmd := exec.Command(path)
	cmd.Env, cmd.ExtraFiles = append(os.Environ(), "LC_ALL=C"), s.inherited[:1:1]
	// Ctrl-C must reach only the parent, which still needs its servers while it shuts down.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// spawn starts the server's process, with a fresh log.
func (s *server) spawn(cmd *exec.Cmd) error {
	log, err := os.Create(s.path(".log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	dieWithParent(cmd.SysProcAttr, s.crashSignal)

	started, done := make(chan error), make(chan struct{})
	go func() {
		// The kernel takes the end of the forking thread for the parent's death, so that thread
		// is held for the child's whole life.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- cmd.Start()
		_ = cmd.Wait() // the outcome is in cmd.ProcessState
		close(done)
	}()
	if err = <-started; err == nil {
		s.cmd, s.done = cmd, done
	}
	return err
}

func (s *server) awaitReady(ctx context.Context) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, pingTimeout)
		err := s.engine.ping(attempt)
		cancel()
		if err == nil {
			return nil
		}
		select {
		case <-s.done:
			log, err := os.ReadFile(s.path(".log"))
			return errors.Join(err, fmt.Errorf("it ended with %s:\n%s", s.cmd.ProcessState, bytes.TrimSpace(log)))
		case <-ctx.Done():
			return fmt.Errorf("%w; it last answered: %w", ctx.Err(), err)
		case <-time.After(pollEvery):
		}
	}
}

// path names one of the server's own files.
func (s *server) path(suffix string) string { return filepath.Join(s.dir, s.name+suffix) }
