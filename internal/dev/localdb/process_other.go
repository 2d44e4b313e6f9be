//go:build !linux

package localdb

import (
	"os"
	"os/exec"
	"syscall"
)

// Only Linux signals a child when its parent dies. Elsewhere an orphaned server
// keeps its directory locked until it is stopped by hand.
func dieWithParent(*syscall.SysProcAttr, syscall.Signal) {}

// Only Linux has a path to an open directory. Elsewhere root must choose a
// directory whose parents others may enter.
func handOver(_ *exec.Cmd, dir *os.File) string { return dir.Name() }
