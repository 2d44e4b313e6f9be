package live_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestAStreamMissesNothingPastTheLimitOfItsInboxOrOfTheCache(t *testing.T) {
	t.Parallel()
	for name, tune := range map[string]func(*config.Config){
		"inbox": func(c *config.Config) { c.Limits.StreamInbox = 3 },
		"cache": func(c *config.Config) { c.Limits.CatchUp = 3 },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := rig.New(t, tune).Manual()
			m.Follow("bo", "ana")
			next := stream(m, "bo")
			for _, n := range []int{2, 3, 4, 20, 1} {
				want := m.PostBatch("ana", n)
				slices.Reverse(want)
				m.FirstPage("bo") // the cache hears of them, and wakes the stream
				rig.Equal(t, fmt.Sprint(n, " posts at once"), next(), want)
			}
		})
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

// A sync cursor's checksum covers up to 10,000 posts that may not have been delivered.
func TestAClientResetsRatherThanMissPostsPastItsCursorsWindow(t *testing.T) {
	t.Parallel()
	m := rig.New(t).Manual()
	m.Join("ana", "bo")
	m.PostBatch("ana", 300)
	reset := func() bool {
		u, err := m.Live.Updates(t.Context(), rig.As("bo"), m.FirstPage("bo").Sync, 200)
		rig.Must(t, err)
		rig.Equal(t, "it is sent posts unless it is reset", len(u.Items) > 0, !u.Reset)
		return u.Reset
	}
	rig.Equal(t, "reset with 300 undelivered", reset(), false)
	for range 10 {
		m.PostBatch("ana", 1000)
	}
	rig.Equal(t, "reset with 10,300 undelivered", reset(), true)
}
