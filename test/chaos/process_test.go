//go:build linux

package chaos

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9/logging"

	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// bin holds the programs built from cmd/.
var bin string

func TestMain(m *testing.M) {
	// testenv.Main exits, so the programs are kept where go test itself cleans up.
	bin = filepath.Dir(os.Args[0])
	args := []string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", bin}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, "../../cmd/...")...).CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "build the programs: %v\n%s", err, out)
		os.Exit(1)
	}
	logging.Disable() // of the tests' own connections to servers that they have killed
	testenv.Main(m)
}

// command runs with only the given environment, and cannot outlive the tests.
func command(path string, env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Env = append([]string{"GORACE=atexit_sleep_ms=0"}, env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

var portsGiven sync.Map

// freeAddr picks below the ephemeral ports and localdb's, so the port stays free across a restart.
func freeAddr(t *testing.T) string {
	// A child forked during the probe would hold the port until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	for range 1000 {
		addr := "127.0.0.1:" + strconv.Itoa(2000+rand.IntN(3000))
		if _, given := portsGiven.LoadOrStore(addr, true); !given {
			if listener, err := net.Listen("tcp", addr); err == nil {
				rig.Must(t, listener.Close())
				return addr
			}
		}
	}
	t.Fatal("no free port")
	return ""
}

// process is one api, worker or scheduler, which keeps its addresses and its log when restarted.
type process struct {
	t                *testing.T
	name, api, admin string
	env              []string
	log              *os.File
	cmd              *exec.Cmd
}

func newProcess(t *testing.T, name string, env []string) *process {
	log, err := os.Create(filepath.Join(t.ArtifactDir(), name+"-"+strconv.Itoa(rand.Int())+".log"))
	rig.Must(t, err)
	p := &process{t: t, name: name, api: freeAddr(t), admin: freeAddr(t), log: log}
	p.env = append(slices.Clip(env), "FANLINE_LISTEN="+p.api, "FANLINE_ADMIN_LISTEN="+p.admin)
	p.start()
	t.Cleanup(func() { p.kill(); _ = log.Close() })
	return p
}

func (p *process) start() {
	p.cmd = command(filepath.Join(bin, p.name), p.env)
	p.cmd.Stdout, p.cmd.Stderr = p.log, p.log
	rig.Must(p.t, p.cmd.Start())
}

func (p *process) awaitReady() {
	testenv.Eventually(p.t, p.name+" is ready", func() bool { return send(http.MethodGet, p.admin, "/readyz", "").ok() })
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	_ = p.cmd.Wait()
}

// terminate expects a graceful exit.
func (p *process) terminate() {
	rig.Must(p.t, p.cmd.Process.Signal(syscall.SIGTERM))
	p.awaitExit()
}

func (p *process) awaitExit() {
	if err := p.cmd.Wait(); err != nil {
		p.t.Errorf("%s ended with %v:\n%s", p.name, err, lastLines(p.output(), 10))
	}
}

func (p *process) output() string {
	text, err := os.ReadFile(p.log.Name())
	rig.Must(p.t, err)
	return string(text)
}

// metric sums the series that contain every one of the parts.
func (p *process) metric(parts ...string) (sum float64) {
	answer := send(http.MethodGet, p.admin, "/metrics", "")
	if !answer.ok() {
		p.t.Fatalf("scrape %s: %v\n%s", p.name, answer, lastLines(p.output(), 10))
	}
	for lines := bufio.NewScanner(strings.NewReader(answer.body)); lines.Scan(); {
		line := lines.Text()
		if line[0] != '#' && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			value, err := strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64)
			rig.Must(p.t, err)
			sum += value
		}
	}
	return sum
}

// cpuSeconds is the user and system time so far.
func (p *process) cpuSeconds() float64 {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	rig.Must(p.t, err)
	var user, system float64
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat))[13:15], " "), &user, &system)
	rig.Must(p.t, err)
	return (user + system) / 100
}

func lastLines(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
