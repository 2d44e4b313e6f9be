// Package proc reads what processes have used, from Linux's /proc.
package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// tick is the unit of /proc's times on every Linux.
const tick = 10 * time.Millisecond

// CPU returns the CPU time that each of the named processes has used so far, with that of its
// children. This process, if named, is counted without them.
func CPU[Name comparable](names map[int]Name) (map[Name]time.Duration, error) {
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	if len(paths) == 0 {
		return nil, errors.New("measuring CPU time needs Linux's /proc")
	}
	self, times := os.Getpid(), map[Name]time.Duration{}
	for _, path := range paths {
		stat, err := os.ReadFile(path)
		if err != nil {
			continue // it has ended, and now counts in its parent
		}
		// field returns a column by its number in proc(5). The second may hold spaces.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		field := func(number int) int {
			value, _ := strconv.Atoi(fields[number-3])
			return value
		}
		pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
		parent, used := field(4), time.Duration(field(14)+field(15))*tick
		if pid != self {
			used += time.Duration(field(16)+field(17)) * tick // by children that have ended
		}
		if name, ok := names[pid]; ok {
			times[name] += used
		} else if name, ok := names[parent]; ok && parent != self {
			times[name] += used
		}
	}
	return times, nil
}

// PeakMemory returns the most bytes that a process has had resident.
func PeakMemory(pid int) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int64
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		return 0, fmt.Errorf("read the peak memory of process %d, which may have ended: %w", pid, err)
	}
	return kib << 10, nil
}
