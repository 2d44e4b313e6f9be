package pg_test

import (
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestLibpqKeepaliveOptionsAreAccepted(t *testing.T) {
	t.Parallel()
	rig.New(t, func(c *config.Config) {
		c.PostgresURL += "&keepalives=1&keepalives_idle=30&keepalives_interval=10&keepalives_count=3&tcp_user_timeout=9000"
	}).Start(rig.API).Post("ana", "hello")
}

func TestAnOldServerIsRefusedByName(t *testing.T) {
	t.Parallel()
	cfg := rig.New(t).Config
	asApp(t, cfg.PostgresURL, `
		CREATE FUNCTION current_setting(name text) RETURNS text LANGUAGE sql
		RETURN CASE name WHEN 'server_version_num' THEN '140012' ELSE pg_catalog.current_setting(name) END`)
	cfg.PostgresURL += "&search_path=public,pg_catalog" // so that the function above is found first
	sys, err := app.Open(t.Context(), cfg, zap.NewNop())
	if err == nil {
		sys.Close()
	}
	if err == nil || !strings.Contains(err.Error(), "Postgres 14, and Fanline needs 15") {
		t.Errorf("got %v, want a refusal that names both versions", err)
	}
}
