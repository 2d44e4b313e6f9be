package localdb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// process is a child whose output goes to a log file.
type process struct {
	cmd      *exec.Cmd
	done     chan struct{} // closed once the child has been reaped
	logPath  string
	logStart int64
}

// spawn starts cmd, closes its ExtraFiles and also hands it the given files.
// On Linux the child gets the signal onOrphan if this process dies first.
func spawn(cmd *exec.Cmd, logPath string, onOrphan syscall.Signal, inherit ...*os.File) (*process, error) {
	for _, f := range cmd.ExtraFiles {
		defer f.Close()
	}
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{cmd: cmd, done: make(chan struct{}), logPath: logPath}
	if p.logStart, err = log.Seek(0, io.SeekEnd); err != nil {
		return nil, err
	}

	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = append(cmd.ExtraFiles, inherit...)
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	// Ctrl-C must reach only the parent, which still needs its servers while it shuts down.
	cmd.SysProcAttr.Setpgid = true
	dieWithParent(cmd.SysProcAttr, onOrphan)

	started := make(chan error)
	go func() {
		// The kernel takes the end of the forking thread for the parent's
		// death, so that thread is held for the child's whole life.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // the outcome is in cmd.ProcessState
			close(p.done)
		}
	}()
	return p, <-started
}

// signal delivers sig even to a paused child. It fails only if the child has
// gone, which is what every caller wants.
func (p *process) signal(sig syscall.Signal) {
	_ = p.cmd.Process.Signal(sig)
	_ = p.cmd.Process.Signal(syscall.SIGCONT)
}

// output returns the last lines that this run logged.
func (p *process) output() string {
	log, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(log[min(p.logStart, int64(len(log))):])), "\n")
	return strings.Join(lines[max(0, len(lines)-10):], "\n")
}

// lockFile takes an exclusive lock on path. It waits a little, because the
// children of a killed server take a moment to follow it.
func lockFile(ctx context.Context, path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(pollEvery) {
		switch err = syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
		case err == nil:
			return f, nil
		case !errors.Is(err, syscall.EWOULDBLOCK):
			return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), f.Close())
		case time.Now().After(deadline):
			return nil, errors.Join(ErrInUse, f.Close())
		case ctx.Err() != nil:
			return nil, errors.Join(ctx.Err(), f.Close())
		}
	}
}

// ErrInUse reports that a running server already owns the directory.
var ErrInUse = errors.New("the directory is in use by a running server; stop that one or choose another directory")

// freePort picks a port below the kernel's ephemeral range, so that no outgoing
// connection takes it while its server is down. The same goes for Redis
// Cluster's bus, which listens 10,000 higher.
func freePort() (port int, err error) {
	for range 100 {
		port = 12000 + rand.IntN(10000)
		var l net.Listener
		if l, err = net.Listen("tcp", loopback(port)); err == nil {
			return port, l.Close()
		}
	}
	return 0, fmt.Errorf("find a free port: %w", err)
}
