// Package deploy_test ties the manifests, alerts, dashboard and runbooks to the programs.
package deploy_test

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/fanline/fanline/internal/cli"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

var programs = map[string]func() *cobra.Command{
	"api": cli.API, "worker": cli.Worker, "scheduler": cli.Scheduler, "fanline": cli.Fanline,
}

// Started under a program's name, the test binary is that program.
func TestMain(m *testing.M) {
	if program, ok := programs[os.Args[0]]; ok {
		cli.Main(program())
		return
	}
	testenv.Main(m)
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	rig.Must(t, err)
	return string(text)
}

// decode reads the first document of a YAML or JSON file.
func decode[T any](t *testing.T, path string) (doc T) {
	t.Helper()
	rig.Must(t, yaml.Unmarshal([]byte(read(t, path)), &doc))
	return doc
}

// find returns the distinct matches of the pattern's last group.
func find(pattern, text string) []string {
	var found []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[len(match)-1])
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

// get returns the body of a page that must answer 200.
func get(t *testing.T, url string) string {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	rig.Must(t, err)
	resp, err := http.DefaultClient.Do(req)
	rig.Must(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	rig.Must(t, err)
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("GET %s: %s %s", url, resp.Status, body)
	}
	return string(body)
}
