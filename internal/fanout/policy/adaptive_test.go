package policy_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/fanout/policy"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestNoEdgeGainsBothWays(t *testing.T) {
	t.Parallel()
	var flipped, held int
	for reads := 0.0; reads < 1e6; reads = 2*reads + 1 {
		for posts := 0.0; posts < 1e6; posts = 2*posts + 1 {
			toPull := policy.Edge{Pushed: true, Reads: reads, Posts: posts, Followers: 100, MergeCost: 1}.Gain() > 0
			toPush := policy.Edge{Reads: reads, Posts: posts, Followers: 100, MergeCost: 1}.Gain() > 0
			switch {
			case toPull && toPush:
				t.Errorf("%v reads and %v posts would flap", reads, posts)
			case toPull || toPush:
				flipped++
			case reads > 1000:
				held++
			}
		}
	}
	if flipped == 0 || held == 0 {
		t.Errorf("%d edges flip and %d busy ones are in the dead band; want some of each", flipped, held)
	}
}

func TestALargeGraphPullsOnlyAuthorsWhoseRecentSetsStayCached(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		followers, follows int64
		pulled             bool
	}{{200, 100_000, true}, {200, 1e9, false}, {500_000, 1e9, true}} {
		edge := policy.Edge{Pushed: true, Reads: 100, Posts: 100, Followers: c.followers, MergeCost: policy.MergePrice(c.followers, c.follows, app.PlanOptions(config.Default()).RecentSets)}
		if got := edge.Gain() > 0; got != c.pulled {
			t.Errorf("%d followers among %d follows: pulled is %t", c.followers, c.follows, got)
		}
	}
}

func TestEdgesFollowTheTraffic(t *testing.T) {
	t.Parallel()
	r := rig.New(t, func(c *config.Config) { c.Adaptive, c.TierDwell = true, time.Hour })
	p := r.Start(rig.API | rig.Worker)
	review := func(cfg config.Config) {
		rig.Must(t, p.Meter.Flush(t.Context()))
		_, err := policy.New(p.DB, p.Graph, policy.Options{Adaptive: cfg.Adaptive, Dwell: cfg.TierDwell, RecentSets: app.PlanOptions(cfg).RecentSets}, p.Metrics).Review(t.Context())
		rig.Must(t, err)
	}
	count := func(name string, reads, posts int) {
		user, err := p.Graph.User(t.Context(), name)
		rig.Must(t, err)
		p.Meter.Count(user.Number, reads, posts)
	}
	var feed []string
	expect := func(stage string, pulled ...string) {
		t.Helper()
		var got []string
		rig.Must(t, p.DB.QueryRow(t.Context(), `
			SELECT array_agg(a.name || '<' || b.name) FROM follows JOIN users a ON a.id = follower JOIN users b ON b.id = author
			WHERE NOT push`).Scan(&got))
		if !slices.Equal(got, pulled) {
			t.Errorf("%s: pulled edges are %v, want %v", stage, got, pulled)
		}
		p.Manual().Warm("rare", "keen")
		for _, author := range []string{"busy", "quiet"} {
			feed = slices.Insert(feed, 0, fmt.Sprint(author, " ", stage))
			p.Post(author, feed[0])
		}
		p.Drain()
		for _, reader := range []string{"rare", "keen"} {
			if got := p.Delivered(reader); !slices.Equal(got, feed) {
				t.Errorf("%s: %s has %v, want %v", stage, reader, got, feed)
			}
		}
	}
	for _, reader := range []string{"rare", "keen"} {
		p.Follow(reader, "busy", "quiet")
		p.Home(reader)
	}
	review(r.Config)
	expect("at first")

	count("busy", 0, 2000)
	count("rare", 10_000, 0)
	count("keen", 1e6, 0)
	review(r.Config)
	expect("once busy posts a lot", "rare<busy")

	count("rare", 1e7, 0)
	review(r.Config)
	expect("within the dwell time", "rare<busy")

	r.Config.TierDwell = 0
	review(r.Config)
	expect("once rare reads a lot")

	count("keen", 1e9, 0)
	count("busy", 0, 1e6)
	review(r.Config)
	expect("once busy posts far more", "rare<busy")

	r.Config.Adaptive = false
	review(r.Config)
	expect("switched off")
}
