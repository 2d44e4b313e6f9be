package localdb

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// program says where a server's executable may be. scripts/install-servers.sh looks in the same places.
type program struct {
	title string
	names []string
	dirs  []string // patterns, tried after PATH
}

// Postgres is found by initdb, which client-only packages mostly leave out.
var postgresProgram = program{title: "Postgres", names: []string{"initdb"}, dirs: []string{
	"/usr/lib/postgresql/[1-9][0-9]/bin",
	"/usr/pgsql-[1-9][0-9]/bin",
	"/usr/libexec/postgresql[1-9][0-9]",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
}}

var redisProgram = program{title: "Redis or Valkey", names: []string{"redis-server", "valkey-server"}}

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
	return "", fmt.Errorf("found no %s; install your system's %s server, as `make servers` does in a checkout",
		strings.Join(p.names, " or "), p.title)
}
