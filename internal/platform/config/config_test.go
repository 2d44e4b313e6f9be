package config

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func TestAFlagBeatsTheEnvironmentWhichBeatsTheDefault(t *testing.T) {
	t.Setenv("FANLINE_TIMELINE_CAP", "3")
	t.Setenv("FANLINE_INACTIVE_AFTER", "2s")
	t.Setenv("FANLINE_API_KEYS", "one, two,")
	var c Config
	settings := c.Flags()
	if err := settings.Parse([]string{"--timeline-cap=5"}); err != nil {
		t.Fatal(err)
	}
	if err := c.ReadEnv(settings); err != nil {
		t.Fatal(err)
	}
	if c.TimelineCap != 5 || c.InactiveAfter != 2*time.Second || c.ChunkSize != 1000 || fmt.Sprintf("%q", c.APIKeys) != `["one" "two"]` {
		t.Errorf("got %+v", c)
	}
	t.Setenv("FANLINE_TIER_DWELL", "30 days")
	if err := c.ReadEnv(c.Flags()); err == nil || !strings.Contains(err.Error(), "FANLINE_TIER_DWELL") {
		t.Errorf("got %v, want an error that names the variable", err)
	}
}

func TestTheSettingsPageMatchesTheCode(t *testing.T) {
	page, err := os.ReadFile("../../../docs/settings.md")
	if err != nil {
		t.Fatal(err)
	}
	table := "| Setting | Default | Meaning |\n|---|---|---|\n"
	new(Config).Flags().VisitAll(func(f *pflag.Flag) {
		value := ""
		if f.DefValue != "" && f.DefValue != "[]" {
			value = "`" + f.DefValue + "`"
		}
		table += fmt.Sprintf("| `%s` | %s | %s |\n", EnvName(f.Name), value, f.Usage)
	})
	if !strings.Contains(string(page), table+"\n") {
		t.Errorf("docs/settings.md should hold this table:\n%s", table)
	}
}
