package pg

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/platform/wake"
)

// sessionPrefix begins the application_name of every Fanline session, which is how the processes
// of a fleet know one another's sessions from those of the app or an operator.
const sessionPrefix = "fanline:"

// sessionName is different for each process, unless a pooler would have to set it anew for every
// transaction. It keeps any name that the URL gave.
func sessionName(given string, pooled bool) string {
	process := rand.Text()[:6]
	if pooled {
		process = "pooled"
	}
	return strings.TrimSpace(sessionPrefix + process + " " + given)
}

const (
	tendEvery = time.Second
	// tendTimeout outlasts the requests that may fill the pool while they wait behind a stalled session.
	tendTimeout = 20 * time.Second
	// stalledAfter is how long a session that holds locks may be seen waiting for its client.
	stalledAfter = 4 * time.Second
)

// Tend looks after the fleet's sessions until ctx ends. It ends those that have stalled with locks
// held, and keeps this process to its share of the server's connections.
func (db *DB) Tend(ctx context.Context, log *zap.Logger) {
	var waiting map[clientWait]time.Time
	for more := true; more; more = wake.Sleep(ctx, tendEvery, nil) {
		ctx, cancel := context.WithTimeout(ctx, tendTimeout)
		var err error
		if waiting, err = db.endStalled(ctx, waiting, log); err == nil && db.pooled {
			err = db.Ready(ctx)
		} else if err == nil {
			err = db.shareConnections(ctx)
		}
		cancel()
		if err != nil { // the process's real work reports that Postgres is away
			log.Debug("cannot look at Postgres's sessions", zap.Error(err))
		}
	}
}

// clientWait is a session that is waiting for its client, during or after one statement.
type clientWait struct {
	PID       int32
	Statement int64 // when it began, in microseconds
	Copied    int64 // bytes, so that a slow COPY is not taken for a stalled one
}

const lockHolders = `
	SELECT pid, (extract(epoch FROM query_start) * 1e6)::bigint AS statement,
		coalesce((SELECT bytes_processed FROM pg_stat_progress_copy WHERE pid = a.pid), 0)
	FROM pg_stat_activity a
	WHERE starts_with(application_name, '` + sessionPrefix + `') AND datname = current_database()
		AND xact_start IS NOT NULL AND wait_event_type = 'Client'
		AND (backend_xid IS NOT NULL OR
			(SELECT true FROM pg_locks WHERE pid = a.pid AND locktype <> 'virtualxid' AND mode <> 'AccessShareLock' LIMIT 1))`

// endStalled ends the sessions of processes that froze, or were cut off, with locks held. Postgres's
// own timeouts do not run while it is sending a result or awaiting the rest of a pipeline.
//
// before is when each wait was first seen. It returns the same for the waits that go on.
func (db *DB) endStalled(ctx context.Context, before map[clientWait]time.Time, log *zap.Logger) (map[clientWait]time.Time, error) {
	waits, err := Query[clientWait](ctx, db, lockHolders)
	if err != nil {
		return nil, fmt.Errorf("list waiting sessions: %w", err)
	}
	firstSeen := make(map[clientWait]time.Time, len(waits))
	for _, wait := range waits {
		since, seen := before[wait]
		if !seen {
			since = time.Now()
		}
		firstSeen[wait] = since
		if time.Since(since) < stalledAfter {
			continue
		}
		tag, err := db.Exec(ctx, "SELECT pg_terminate_backend(pid) FROM ("+lockHolders+") h WHERE pid = $1 AND statement = $2", wait.PID, wait.Statement)
		if err != nil || tag.RowsAffected() > 0 {
			log.Warn("ending a Postgres session whose process stalled with locks held", zap.Int32("pid", wait.PID), zap.Error(err))
		}
	}
	return firstSeen, nil
}
