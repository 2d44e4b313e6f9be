package fanout_test

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

func (m manual) exec(sql string) {
	m.t.Helper()
	_, err := m.DB.Exec(m.t.Context(), sql)
	rig.Must(m.t, err)
}

// entriesRead is how many entries the indexes of the outbox and of chunks have returned, live or
// dead. The pool must have one connection, whose counts are then flushed on demand.
func (m manual) entriesRead() (n int) {
	m.exec("SELECT pg_stat_force_next_flush()")
	rig.Must(m.t, m.DB.QueryRow(m.t.Context(), `
		SELECT sum(pg_stat_get_tuples_returned(indexrelid)) FROM pg_index WHERE indrelid IN ('outbox'::regclass, 'chunks'::regclass)`).Scan(&n))
	return n
}

func TestAnOpenSnapshotDoesNotSlowDelivery(t *testing.T) {
	t.Parallel()
	r := rig.New(t, func(c *config.Config) { c.AuthorRate, c.ChunkSize = 0, 2 })
	dump, err := pgx.Connect(t.Context(), r.Config.PostgresURL)
	rig.Must(t, err)
	defer dump.Close(t.Context())
	_, err = dump.Exec(t.Context(), "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	rig.Must(t, err)
	r.Config.PostgresURL += "&pool_max_conns=1"
	m := manual{r.Open(), t}
	drain := func() {
		for m.dispatch(queue.Small) > 0 {
			rig.Must(t, m.Fanout.NewDeliverer(queue.Small).Deliver(t.Context(), m.take(queue.Small)...))
		}
	}

	// A throttled author keeps old work pending throughout.
	m.audience("slow", 6)
	slow, err := m.Graph.User(t.Context(), "slow")
	rig.Must(t, err)
	rig.Must(t, m.Policy.OverrideRate(t.Context(), slow.Number, 1, time.Hour))
	m.post("slow", 20)
	reader := m.audience("ana", 60)[0]
	const finished = 1000
	m.post("ana", finished)
	drain()

	least := math.MaxInt // of several rounds, since one may include a sweep
	for range 3 {
		m.home(reader)
		before := m.entriesRead()
		m.post("ana", 1)
		drain()
		m.home(reader)
		least = min(least, m.entriesRead()-before)
	}
	if least > finished/2 {
		t.Errorf("one post read %d index entries, with %d finished posts kept for a snapshot", least, finished)
	}
}

func TestPostsThatReturnToTheOutboxAreFound(t *testing.T) {
	m := newManual(t, func(*config.Config) {})
	m.audience("ana", 1)
	m.post("ana", 1)
	m.exec("CREATE TABLE saved AS TABLE outbox")
	m.expect("jobs", m.dispatch(queue.Small), 1)
	m.exec("DELETE FROM chunks; INSERT INTO outbox TABLE saved") // as when a crash loses the pass's commit
	testenv.Eventually(t, "the post is dispatched again", func() bool { return m.dispatch(queue.Small) == 1 })
}

func TestEveryWaitingAuthorGetsATurn(t *testing.T) {
	m := newManual(t, func(*config.Config) {})
	const authors = 600 // more than two passes take
	var drafts []store.Draft
	for n := range authors {
		drafts = append(drafts, store.Draft{Author: fmt.Sprint("author", n), Body: "x"})
	}
	_, err := m.Publish.Create(t.Context(), drafts...)
	rig.Must(t, err)
	for range 3 {
		m.dispatch(queue.Small)
	}
	m.expect("pending", int(m.backlog().PendingPosts), 0)
}
