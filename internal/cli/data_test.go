package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fanline/fanline/internal/cli"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestImportReportsBadRowsAndExportWritesTheRest(t *testing.T) {
	t.Parallel()
	postgres := "--postgres-url=" + rig.New(t).Config.PostgresURL
	var out strings.Builder
	cmd := cli.Fanline()
	cmd.SetArgs([]string{"import", "follows", "--reverse", "-", postgres})
	cmd.SetIn(strings.NewReader("follower,author\nana,bo\ncy\n"))
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	if err := cmd.ExecuteContext(t.Context()); err == nil {
		t.Error("an import with a bad row succeeded")
	}
	if !strings.Contains(out.String(), "line 3: ") || !strings.Contains(out.String(), "1 added, 0 already there, 1 refused") {
		t.Errorf("the report is:\n%s", &out)
	}

	dir := t.TempDir()
	_, err := execute(t.Context(), "export", dir, postgres)
	rig.Must(t, err)
	follows, err := os.ReadFile(filepath.Join(dir, "follows.jsonl"))
	rig.Must(t, err)
	if want := `{"follower":"bo","author":"ana"}` + "\n"; string(follows) != want {
		t.Errorf("exported %q, want %q", follows, want)
	}
}
