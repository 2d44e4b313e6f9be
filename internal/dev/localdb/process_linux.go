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
func handOver(cmd *exec.Cmd, dir *os.File) string {
	cmd.ExtraFiles = append(cmd.ExtraFiles, dir)
	return "/proc/self/fd/" + strconv.Itoa(2+len(cmd.ExtraFiles))
}
