package localdb

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// program says where a server's executable may be, and which versions will do.
// scripts/install-servers.sh looks in the same places for the same versions.
type program struct {
	title  string
	names  []string
	dirs   []string // patterns, tried after PATH
	oldest int      // major version
	source string   // where to get a recent one
}

// Postgres is found by initdb, which client-only packages mostly leave out.
var postgresProgram = program{
	title: "Postgres", names: []string{"initdb"}, oldest: 15, source: "https://www.postgresql.org/download/",
	dirs: []string{
		"/usr/lib/postgresql/[1-9][0-9]/bin",
		"/usr/pgsql-[1-9][0-9]/bin",
		"/usr/libexec/postgresql[1-9][0-9]",
		"/opt/homebrew/opt/postgresql*/bin",
		"/usr/local/opt/postgresql*/bin",
		"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	},
}

var redisProgram = program{
	title: "Redis or Valkey", names: []string{"redis-server", "valkey-server"}, oldest: 7, source: "https://redis.io/downloads",
}

// versionPattern finds the version, and its major part, in "initdb (PostgreSQL) 15.4 (Debian 15.4-1)",
// "initdb (PostgreSQL) 19beta1" or "Redis server v=7.0.15 sha=00000000:0".
var versionPattern = regexp.MustCompile(`(?:\) |v=)((\d+)\S*)`)

// find returns the first executable that is not too old: from the directories of path (a PATH
// value) in order, and then from the usual places, newest first.
func (p program) find(ctx context.Context, path string) (string, error) {
	dirs := slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool { return !filepath.IsAbs(dir) })
	for _, pattern := range p.dirs {
		versions, _ := filepath.Glob(pattern) // fails only on a malformed pattern
		slices.Reverse(versions)
		dirs = append(dirs, versions...)
	}
	var tooOld []string
	for _, dir := range dirs {
		for _, name := range p.names {
			found, err := exec.LookPath(filepath.Join(dir, name))
			if err != nil {
				continue
			}
			version, major := versionOf(ctx, found)
			if version == "" || major >= p.oldest { // starting one that names no version shows what is wrong with it
				return found, nil
			}
			tooOld = append(tooOld, fmt.Sprintf("%s is version %s", found, version))
		}
	}
	if len(tooOld) > 0 {
		return "", fmt.Errorf("%s, and Fanline needs %s %d or later; get one from %s and put it on PATH",
			tooOld[0], p.title, p.oldest, p.source)
	}
	return "", fmt.Errorf("found no %s; install your system's %s server, as `make servers` does in a checkout",
		strings.Join(p.names, " or "), p.title)
}

// versionOf returns "" if the executable does not say.
func versionOf(ctx context.Context, executable string) (version string, major int) {
	output, _ := exec.CommandContext(ctx, executable, "--version").Output()
	match := versionPattern.FindStringSubmatch(string(output))
	if match == nil {
		return "", 0
	}
	major, _ = strconv.Atoi(match[2]) // all digits
	return match[1], major
}
