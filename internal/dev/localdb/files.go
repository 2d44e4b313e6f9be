package localdb

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"
)

// Secret returns the 32 random characters kept at path, which it makes up on first use.
func Secret(path string) (string, error) {
	kept, err := os.ReadFile(path)
	if len(kept) > 0 || (err != nil && !errors.Is(err, fs.ErrNotExist)) {
		return strings.TrimSpace(string(kept)), err
	}
	secret := (rand.Text() + rand.Text())[:32]
	return secret, os.WriteFile(path, []byte(secret), 0o600)
}

var errInUse = errors.New("a running server has the directory; stop that one or choose another directory")

// lockFile takes an exclusive lock on path. It waits a little, because the children of a killed
// server take a moment to follow it.
func lockFile(path string) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(2 * time.Second); time.Now().Before(deadline); time.Sleep(pollEvery) {
		if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			return f, nil
		} else if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errors.Join(os.NewSyscallError("flock", err), f.Close())
		}
	}
	return nil, errors.Join(errInUse, f.Close())
}
