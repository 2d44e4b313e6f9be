package localdb

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// program says where a server's executable may be and how to get it.
type program struct {
	title    string
	names    []string
	dirs     []string // patterns, tried after PATH; scripts/install-servers.sh looks in the same places
	packages [5]string
}

// installers is in the order of program.packages.
var installers = [5]string{"sudo apt-get install", "sudo dnf install", "sudo apk add", "sudo pacman -S", "brew install"}

// Postgres is found by initdb, which client-only packages mostly leave out.
var postgresProgram = program{
	title: "Postgres",
	names: []string{"initdb"},
	dirs: []string{
		"/usr/lib/postgresql/[1-9][0-9]/bin",
		"/usr/pgsql-[1-9][0-9]/bin",
		"/usr/libexec/postgresql[1-9][0-9]",
		"/opt/homebrew/opt/postgresql*/bin",
		"/usr/local/opt/postgresql*/bin",
		"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	},
	packages: [5]string{"postgresql", "postgresql-server", "postgresql", "postgresql", "postgresql@18"},
}

var redisProgram = program{
	title:    "Redis",
	names:    []string{"redis-server", "valkey-server"},
	dirs:     []string{"/opt/homebrew/bin", "/usr/local/bin", "/home/linuxbrew/.linuxbrew/bin"},
	packages: [5]string{"redis-server", "valkey", "redis", "valkey", "redis"},
}

// find returns the executable in the earliest directory of path (a PATH value)
// that has one, or else the newest version in a usual place.
func (p program) find(path string) (string, error) {
	dirs := slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool { return !filepath.IsAbs(dir) })
	for _, pattern := range p.dirs {
		versions, _ := filepath.Glob(pattern) // fails only on a malformed pattern
		slices.Reverse(versions)
		dirs = append(dirs, versions...)
	}
	for _, dir := range dirs {
		for _, name := range p.names {
			if found, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
				return found, nil
			}
		}
	}
	var commands strings.Builder
	for i, installer := range installers {
		fmt.Fprintf(&commands, "\n  %s %s", installer, p.packages[i])
	}
	return "", fmt.Errorf("%s is not installed (no %s on PATH); install it with one of:%s",
		p.title, strings.Join(p.names, " or "), commands.String())
}
