package live_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/feed/live"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/share"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

func TestAStreamMissesNothingPastTheLimitOfTheCache(t *testing.T) {
	t.Parallel()
	m := rig.New(t, func(c *config.Config) { c.Limits.CatchUp = 3 }).Manual()
	m.Follow("bo", "ana")
	next := stream(m, "bo")
	for _, n := range []int{2, 3, 4, 20, 1} {
		want := m.PostBatch("ana", n)
		slices.Reverse(want)
		m.FirstPage("bo") // the cache hears of them, and wakes the stream
		rig.Equal(t, fmt.Sprint(n, " posts at once"), next(), want)
	}
}

func TestUpdatesCarryMoreUndeliveredPostsThanTheCacheKeeps(t *testing.T) {
	t.Parallel()
	m := rig.New(t, func(c *config.Config) { c.Limits.CatchUp = 3 }).Manual()
	m.Join("ana", "bo")
	since := m.FirstPage("bo").Sync
	var want []string
	for n := range 6 { // one at a time, so that the cache never starts afresh
		want = slices.Insert(want, 0, fmt.Sprint(n))
		m.Post("ana", want[0])
		got, _ := updates(m, "bo", since)
		rig.Equal(t, "updates", got, want)
	}
}

// Nothing is delivered, so the reload has only the merge to go by.
func TestAStreamResetByABurstGoesOnFromWhereTheReloadEnds(t *testing.T) {
	t.Parallel()
	m := rig.New(t).Manual()
	m.Join("ana", "bo")
	since := m.FirstPage("bo").Sync
	want := slices.Concat(m.PostBatch("ana", 1000), m.PostBatch("ana", 1000))
	stream, err := m.Live.Stream(t.Context(), rig.As("bo"), "since", since)
	rig.Must(t, err)
	defer stream.Close()
	events, err := stream.Next(t.Context(), 0)
	rig.Must(t, err)
	rig.Equal(t, "a lone reset", len(events) == 1 && events[0].Reset, true)
	rig.Equal(t, "the reload", m.Bodies(m.Page("bo", feed.Query{Limit: 3000}).Items), want)

	m.Post("ana", "next")
	events, err = stream.Next(t.Context(), 0)
	rig.Must(t, err)
	rig.Equal(t, "events afterwards", len(events), 1)
	rig.Equal(t, "the event", m.Bodies([]store.Item{events[0].Item}), rig.List("next"))
}

func TestAStreamOutlastsAFullGate(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	m := rig.New(t, func(c *config.Config) { c.PostgresReads = 1 }).Manual()
	m.Follow("bo", "ana")
	next := stream(m, "bo")
	rig.Must(t, m.DB.ForgetHistory(t.Context()))
	m.Post("ana", "afterwards")

	// A read that is stuck in Postgres holds the whole gate, until another has been turned away.
	stall, err := m.DB.Begin(t.Context())
	rig.Must(t, err)
	_, err = stall.Exec(t.Context(), "LOCK mutes")
	rig.Must(t, err)
	var readers errgroup.Group
	for range 2 {
		readers.Go(func() error {
			if _, err := m.Feed.Home(t.Context(), rig.As("bo"), feed.Query{Limit: 1}); !fault.Is(err, fault.Busy) {
				return err
			}
			_, _ = m.Feed.Home(t.Context(), rig.As("bo"), feed.Query{Limit: 1}) // by now the stream has been turned away too
			return stall.Rollback(t.Context())
		})
	}
	awaitStall(t, m)
	rig.Equal(t, "events", next(), rig.List("afterwards"))
	rig.Must(t, readers.Wait())
}

func TestOneUsersStreamsCannotHoldUpAnothers(t *testing.T) {
	t.Parallel()
	m := rig.New(t).Manual()
	m.Follow("bo", "ana")
	next := stream(m, "bo")
	stall, err := m.DB.Begin(t.Context())
	rig.Must(t, err)
	var greedy errgroup.Group
	var streams []*live.Stream
	for range 4 {
		stream, err := m.Live.Stream(t.Context(), rig.As("greedy"), "since", "")
		rig.Must(t, err)
		defer stream.Close()
		streams = append(streams, stream)
	}
	m.Follow("greedy", "cy")
	_, err = stall.Exec(t.Context(), "LOCK mutes") // so that loading their new view takes until the end
	rig.Must(t, err)
	for _, stream := range streams {
		greedy.Go(func() error {
			_, err := stream.Next(share.WithHolder(t.Context(), share.Holder{Kind: share.Token, Name: "greedy"}), 0)
			return err
		})
	}
	awaitStall(t, m)

	// A later import sends this stream to Postgres too.
	m.Post("ana", "first")
	m.Import("stranger", "newer", time.Now())
	rig.Equal(t, "events", next(), rig.List("first"))
	rig.Must(t, stall.Rollback(t.Context()))
	rig.Must(t, greedy.Wait())
}

func awaitStall(t *testing.T, m rig.Manual) {
	t.Helper()
	testenv.Eventually(t, "a query waits for the lock", func() (waits bool) {
		rig.Must(t, m.DB.QueryRow(t.Context(), "SELECT EXISTS (SELECT FROM pg_locks WHERE relation = 'mutes'::regclass AND NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))").Scan(&waits))
		return waits
	})
}
