// Package recipes_test runs each page's sh blocks, and checks that every one prints the text block
// that follows it, or nothing if there is none.
package recipes_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fanline/fanline/internal/cli"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// TestMain lets the test binary stand in for the fanline program, which saves building it.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "fanline" {
		cli.Main(cli.Fanline())
		return
	}
	testenv.Main(m)
}

var blocks = regexp.MustCompile("(?ms)^```(sh|text)\n(.*?)^```$")

func TestRecipesPrintWhatTheyShow(t *testing.T) {
	pages, err := filepath.Glob("*.md")
	if err != nil || len(pages) == 0 {
		t.Fatal("found no recipes", err)
	}
	self, err := os.Executable()
	rig.Must(t, err)
	bin := t.TempDir()
	rig.Must(t, os.Symlink(self, filepath.Join(bin, "fanline")))

	for _, page := range pages {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(page)
			rig.Must(t, err)
			var script, shown, complaints strings.Builder
			for _, block := range blocks.FindAllStringSubmatch(string(text), -1) {
				if block[1] == "sh" {
					script.WriteString("echo ---\n" + block[2])
					shown.WriteString("---\n")
				} else {
					shown.WriteString(block[2])
				}
			}
			if script.Len() == 0 {
				t.Fatal("the page has no sh block")
			}

			p := rig.New(t).Start(rig.All)
			shell := exec.CommandContext(t.Context(), "bash", "-euo", "pipefail", "-c", script.String())
			shell.Dir, shell.Stderr = t.TempDir(), &complaints
			shell.Env = []string{
				"PATH=" + bin + ":" + os.Getenv("PATH"), "FANLINE_URL=" + p.URL, "FANLINE_KEY=" + rig.Key,
				"FANLINE_POSTGRES_URL=" + p.Config.PostgresURL, "OLD_DB=" + testenv.Postgres(t),
			}
			printed, err := shell.Output()
			if diff := cmp.Diff(shown.String(), string(printed)); diff != "" || err != nil {
				t.Errorf("%v\n%s(-shown +printed)\n%s", err, &complaints, diff)
			}
		})
	}
}
