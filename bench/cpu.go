package main

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// component is a process, together with its children.
type component string

const (
	api       component = "api"
	worker    component = "worker"
	scheduler component = "scheduler"
	postgres  component = "Postgres"
	redisDB   component = "Redis"
	generator component = "generator" // this program, which is no part of a system
)

var systemComponents = []component{api, worker, scheduler, postgres, redisDB}

// tick is the unit of /proc's times on every Linux.
const tick = 10 * time.Millisecond

type cpuTimes map[component]time.Duration

// cpu returns the CPU time that each component has used so far.
func (h *host) cpu() (cpuTimes, error) {
	owners := map[int]component{h.postgres.PID(): postgres, h.redisServer.PID(): redisDB}
	for c, cmd := range h.services {
		owners[cmd.Process.Pid] = c
	}
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	if len(paths) == 0 {
		return nil, errors.New("measuring CPU time needs Linux's /proc")
	}
	times := cpuTimes{}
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
		parent, own, ended := field(4), time.Duration(field(14)+field(15))*tick, time.Duration(field(16)+field(17))*tick
		switch {
		case pid == os.Getpid():
			times[generator] = own
		case owners[pid] != "":
			times[owners[pid]] += own + ended
		case owners[parent] != "":
			times[owners[parent]] += own + ended
		}
	}
	return times, nil
}
