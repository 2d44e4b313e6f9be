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

// entriesRead is how many entries the indexes of the outbox and of chunks have returned, live or
// dead. The pool must have one connection, whose counts are then flushed on demand.
func entriesRead(m rig.Manual) (n int) {
	m.Exec("SELECT pg_stat_force_next_flush()")
	rig.Must(m.T, m.DB.QueryRow(m.Ctx, `
		SELECT sum(pg_stat_get_tuples_returned(indexrelid)) FROM pg_index WHERE indrelid IN ('outbox'::regclass, 'chunks'::regclass)`).Scan(&n))
	return n
}

func TestAnOpenSnapshotDoesNotSlowDelivery(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	// Like a sweep, a look at delivery's progress walks the finished rows, but paces itself. InFlight puts those off.
	r := rig.New(t, func(c *config.Config) { c.AuthorRate, c.ChunkSize, c.Limits.InFlight = 0, 2, 100_000 })
	dump, err := pgx.Connect(t.Context(), r.Config.PostgresURL)
	rig.Must(t, err)
	defer dump.Close(t.Context())
	_, err = dump.Exec(t.Context(), "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	rig.Must(t, err)
	r.Config.PostgresURL += "&pool_max_conns=1"
	m := r.Manual()
	drain := func() {
		for m.Pass(queue.Small) > 0 {
			rig.Must(t, m.Fanout.NewDeliverer(queue.Small).Deliver(t.Context(), m.Take()...))
		}
	}

	// A throttled author keeps old work pending throughout.
	m.Crowd("slow", 6)
	slow, err := m.Graph.User(t.Context(), "slow")
	rig.Must(t, err)
	rig.Must(t, m.Policy.OverrideRate(t.Context(), slow.Number, 1, time.Hour))
	m.PostBatch("slow", 20)
	reader := m.Crowd("ana", 60)[0]
	const finished = 1000
	m.PostBatch("ana", finished)
	drain()

	least := math.MaxInt // of several rounds, since one may include a sweep
	for range 3 {
		m.Delivered(reader)
		before := entriesRead(m)
		m.PostBatch("ana", 1)
		drain()
		m.Delivered(reader)
		least = min(least, entriesRead(m)-before)
	}
	if least > finished/2 {
		t.Errorf("one post read %d index entries, with %d finished posts kept for a snapshot", least, finished)
	}
}

func TestPostsThatReturnToTheOutboxAreFound(t *testing.T) {
	testenv.Slow(t)
	m := newManual(t, func(*config.Config) {})
	m.Crowd("ana", 1)
	m.PostBatch("ana", 1)
	m.Exec("CREATE TABLE saved AS TABLE outbox")
	rig.Equal(t, "jobs", m.Pass(queue.Small), 1)
	m.Exec("DELETE FROM chunks; INSERT INTO outbox TABLE saved") // as when a crash loses the pass's commit
	testenv.Eventually(t, "the post is dispatched again", func() bool { return m.Pass(queue.Small) == 1 })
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
		m.Pass(queue.Small)
	}
	rig.Equal(t, "pending", int(backlog(m).PendingPosts), 0)
}
