package localdb

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// writeScripts makes a shell script at each path under a new directory, which it returns.
func writeScripts(t *testing.T, scripts map[string]string) string {
	root := t.TempDir()
	for path, script := range scripts {
		check(t, os.MkdirAll(filepath.Join(root, filepath.Dir(path)), 0o700))
		check(t, os.WriteFile(filepath.Join(root, path), []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	return root
}

func expectAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from: %s", part, text)
		}
	}
}

// These tests are not parallel: a script cannot be run while another test's fork holds it open.
func TestFind(t *testing.T) {
	root := writeScripts(t, map[string]string{
		"a/valkey-server":  "echo 'Valkey server v=9.1.0 sha=00000000:0'",
		"b/redis-server":   "echo 'Redis server v=7.0.15 sha=00000000:0'",
		"old/redis-server": "echo 'Redis server v=6.0.16 sha=00000000:0'",
		"old/initdb":       "echo 'initdb (PostgreSQL) 14.19 (Ubuntu 14.19-0ubuntu0.22.04.1)'",
		"v14/initdb":       "echo 'initdb (PostgreSQL) 14.19'",
		"v15/initdb":       "echo 'initdb (PostgreSQL) 15.4'",
		"v19/initdb":       "echo 'initdb (PostgreSQL) 19beta1'",
	})
	postgres, oldPostgres := postgresProgram, postgresProgram
	postgres.dirs, oldPostgres.dirs = []string{root + "/v*"}, nil
	for _, c := range []struct {
		program program
		path    string
		want    []string // in the executable's path, or in the error
	}{
		{redisProgram, "/a:/b", []string{"/a/valkey-server"}},
		{redisProgram, "/b:/a", []string{"/b/redis-server"}},
		{redisProgram, "/old:/b", []string{"/b/redis-server"}},
		{redisProgram, "/old", []string{"version 6.0.16", "7 or later", "https://redis.io"}},
		{redisProgram, "/none", []string{"make servers"}},
		{postgres, "/v15", []string{"/v15/initdb"}},
		{postgres, "/old", []string{"/v19/initdb"}},
		{oldPostgres, "/old", []string{"version 14.19,", "15 or later", "https://www.postgresql.org"}},
	} {
		found, err := c.program.find(t.Context(), strings.ReplaceAll(c.path, "/", root+"/"))
		if err != nil {
			found = err.Error()
		}
		expectAll(t, found, c.want...)
	}
}

// The script gets a PATH with an old Redis, a stand-in for apt, and nothing that could install anything.
func TestInstallScriptSettlesForNoOldServer(t *testing.T) {
	for _, c := range []struct {
		name, offered, installed string
		want                     []string
		succeeds                 bool
	}{
		{"apt has only an old one", "5:6.0.16-1ubuntu1", "", []string{"redis 7 or later", "offers only 6.0.16", "https://redis.io"}, false},
		{"apt does not say", "(none)", "6.0.16", []string{"redis 7 or later", "newest here is 6.0.16", "https://redis.io"}, false},
		{"apt has a recent one", "5:7.0.15-1", "7.0.15", []string{"apt-get install"}, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := writeScripts(t, map[string]string{
				"redis-server": `read -r version <installed; echo "Redis server v=${version:-6.0.16} sha=00000000:0"`,
				"apt-cache":    "echo '  Candidate: " + c.offered + "'",
				"apt-get":      `if [ "$1" = install ]; then echo ` + c.installed + ` >installed; fi`,
				"id":           "echo 0",
			})
			for _, tool := range []string{"sh", "sed", "sort", "tail"} {
				path, err := exec.LookPath(tool)
				check(t, err)
				check(t, os.Symlink(path, filepath.Join(dir, tool)))
			}
			script, err := filepath.Abs("../../../scripts/install-servers.sh")
			check(t, err)
			cmd := exec.Command(script, "redis")
			cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir}
			output, err := cmd.CombinedOutput()
			if (err == nil) != c.succeeds {
				t.Errorf("it ended with %v: %s", err, output)
			}
			expectAll(t, string(output), c.want...)
			if _, err := os.Stat(filepath.Join(dir, "installed")); (err == nil) != (c.installed != "") {
				t.Errorf("looking for what it installed gave %v: %s", err, output)
			}
		})
	}
}
