package pg

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// parseURL reads a setting's URL, and adds Fanline's defaults and its rules for connections.
func parseURL(setting, url string) (*pgxpool.Config, error) {
	cfg, err := pgxpool.ParseConfig(url)
	// The error can quote the password, and one with a bare slash ends up in the database's name.
	if err != nil || strings.Contains(cfg.ConnConfig.Host+cfg.ConnConfig.Database, "@") {
		return nil, unreadable(setting)
	}
	if !strings.Contains(url, "pool_max_conns") {
		cfg.MaxConns = 20
	}
	if !strings.Contains(url, "pool_max_conn_idle_time") {
		cfg.MaxConnIdleTime = 10 * time.Second
	}
	cfg.HealthCheckPeriod = min(cfg.HealthCheckPeriod, 2*time.Second)
	cfg.MaxConnLifetimeJitter = cfg.MaxConnLifetime / 4
	// Without a limit, an idle connection that has gone silent takes a request with it.
	cfg.PingTimeout = cmp.Or(cfg.PingTimeout, 500*time.Millisecond)

	conn := &cfg.ConnConfig.Config
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, 3*time.Second)
	conn.RuntimeParams["client_encoding"] = "UTF8"
	// A primary becomes a standby only by restarting, so one check lasts a connection's life.
	conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsPrimary
	conn.OnNotice = noteCancelledWait
	survives := conn.OnPgError
	conn.OnPgError = func(c *pgconn.PgConn, failure *pgconn.PgError) bool {
		// A session stays read-only after its database or role has ceased to be.
		return survives(c, failure) && failure.Code != readOnlyTransaction
	}
	return cfg, applyKeepalives(setting, conn)
}

func unreadable(setting string) error {
	return fmt.Errorf("%s cannot be read; write it as postgres://user:password@host:5432/database, with the password percent-encoded", setting)
}

// applyKeepalives carries out libpq's TCP options, which pgx would send to the server as settings.
func applyKeepalives(setting string, conn *pgconn.Config) error {
	options := map[string]int{"keepalives": 1, "keepalives_idle": 0, "keepalives_interval": 0, "keepalives_count": 0}
	for name := range options {
		if text, given := conn.RuntimeParams[name]; given {
			n, err := strconv.ParseUint(text, 10, 15)
			if err != nil {
				return fmt.Errorf("%s: %s must be a whole number from 0 to 32767", setting, name)
			}
			options[name] = int(n)
			delete(conn.RuntimeParams, name)
		}
	}
	dialer := &net.Dialer{Timeout: conn.ConnectTimeout, KeepAlive: -1, KeepAliveConfig: net.KeepAliveConfig{
		Enable:   options["keepalives"] != 0,
		Idle:     time.Duration(options["keepalives_idle"]) * time.Second,
		Interval: time.Duration(options["keepalives_interval"]) * time.Second,
		Count:    options["keepalives_count"],
	}}
	conn.DialFunc = dialer.DialContext
	return nil
}
