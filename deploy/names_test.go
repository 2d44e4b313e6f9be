package deploy_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
)

// readAll joins the files that match the patterns, each of which must match some.
func readAll(t *testing.T, patterns ...string) (text string) {
	t.Helper()
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		for _, path := range paths {
			text += read(t, path)
		}
	}
	return text
}

func manual(t *testing.T) string {
	t.Helper()
	return readAll(t, "../docs/deploy.md", "../docs/monitoring.md", "../docs/runbooks/*.md")
}

// The programs ignore variables that they do not know, so a misspelt one would go unnoticed.
func TestEverySettingExists(t *testing.T) {
	known := map[string]bool{}
	new(config.Config).Flags().VisitAll(func(f *pflag.Flag) { known[config.EnvName(f.Name)] = true })
	text := manual(t) + readAll(t, "../Dockerfile", "../compose.yaml", "k8s/base/*", "k8s/*/*/*")
	for _, name := range find(`FANLINE_[A-Z_]+`, text) {
		if !known[name] {
			t.Errorf("%s is not a setting", name)
		}
	}
}

func TestEveryCommandParses(t *testing.T) {
	lines := find(`(?m)^(fanline [^#|>\n]+)`, manual(t))
	lines = append(lines, find(`(?m)^    command: \[((?:api|worker|scheduler|fanline).*)\]`, read(t, "../compose.yaml"))...)
	for _, line := range lines {
		words := strings.Fields(strings.ReplaceAll(line, ",", ""))
		cmd, args, err := programs[words[0]]().Find(words[1:])
		rig.Must(t, err)
		if err := errors.Join(cmd.ParseFlags(args), cmd.ValidateArgs(cmd.Flags().Args()), cmd.ValidateFlagGroups()); err != nil {
			t.Errorf("%s: %v", line, err)
		}
	}
}
