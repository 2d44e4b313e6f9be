package main

import (
	"os"
	"time"

	"github.com/fanline/fanline/bench/internal/proc"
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

type cpuTimes map[component]time.Duration

// cpu returns the CPU time that each component has used so far.
func (h *host) cpu() (cpuTimes, error) {
	owners := map[int]component{os.Getpid(): generator, h.postgres.PID(): postgres, h.redisServer.PID(): redisDB}
	for c, cmd := range h.services {
		owners[cmd.Process.Pid] = c
	}
	return proc.CPU(owners)
}
