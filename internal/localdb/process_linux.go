package localdb

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

func dieWithParent(attr *syscall.SysProcAttr, sig syscall.Signal) { attr.Pdeathsig = sig }

// handOver returns a path by which cmd reaches dir even if its user may not
// enter dir's parents: the child inherits dir already open.
func handOver(cmd *exec.Cmd, dir string) (string, error) {
	f, err := os.Open(dir)
	if err != nil {
		return "", err
	}
	fd := 3 + len(cmd.ExtraFiles)
	cmd.ExtraFiles = append(cmd.ExtraFiles, f)
	return "/proc/self/fd/" + strconv.Itoa(fd), nil
}
