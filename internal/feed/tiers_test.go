package feed_test

import (
	"slices"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
)

// retier runs the scheduler's pass and says where it leaves the author.
func (h byHand) retier(author string) graph.Tier {
	h.t.Helper()
	h.duties("tiers", "cleanup")
	user, err := h.Graph.User(h.ctx, author)
	must(h.t, err)
	return user.Tier
}

// setFollowers leaves an author with n followers, of at most ten.
func (h byHand) setFollowers(author string, n int) {
	for i, fan := range list("0", "1", "2", "3", "4", "5", "6", "7", "8", "9") {
		if i < n {
			h.follow(fan, author)
		} else {
			must(h.t, h.Graph.Remove(h.ctx, graph.Follows, graph.Edge{From: fan, To: author}))
		}
	}
}

func thresholds(dwell time.Duration) func(*config.Config) {
	return func(c *config.Config) { c.PullAbove, c.PushBelow, c.TierDwell = 5, 3, dwell }
}

func TestPostsSurviveTierChangesBothWays(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	p := r.Start(rig.API | rig.Worker)
	h := stepwise(t, p.System)
	join(p, "ana", "reads at each step", "reads long after")
	var want []string
	for _, tier := range []graph.Tier{graph.Push, graph.Pull, graph.Push} {
		h.setTier("ana", tier, time.Hour)
		want = append(postMany(p, "ana", string(tier), 5), want...)
		p.Drain()
		equal(t, "as "+string(tier), p.Home("reads at each step", "limit=4"), want)
	}
	h.exec("UPDATE changes SET logged_at = now() - interval '1 year'; UPDATE tiers SET changed_at = now() - interval '1 year'")
	h.duties()
	for _, pod := range []*rig.Process{p, r.Start(rig.API)} {
		equal(t, "long after", pod.Home("reads long after", "limit=4"), want)
	}
}

func TestPullTierPostsAreFreshWithNoWorker(t *testing.T) {
	t.Parallel()
	r := rig.New(t, tinyCaps)
	a, b := r.Start(rig.API), r.Start(rig.API)
	join(b, "star", "bo")
	stepwise(t, a.System).setTier("star", graph.Pull, time.Hour)
	var want []string
	for _, body := range list("1", "2", "3", "4", "5") {
		a.Post("star", body)
		want = slices.Insert(want, 0, body)
		equal(t, "through the other pod", b.Home("bo", "limit=2"), want)
	}
	equal(t, "pending", a.Status().PendingPosts, 0)
}

func TestAnAuthorAtTheThresholdDoesNotFlap(t *testing.T) {
	t.Parallel()
	h := stepwise(t, rig.New(t, thresholds(0)).Open())
	for _, phase := range []struct {
		followers []int
		want      graph.Tier
	}{
		{[]int{4, 5, 4, 5}, graph.Push},
		{[]int{6, 5, 6, 5, 4, 3}, graph.Pull},
		{[]int{2, 3, 2, 3, 5}, graph.Push},
	} {
		for _, n := range phase.followers {
			h.setFollowers("ana", n)
			if got := h.retier("ana"); got != phase.want {
				t.Fatalf("at %d of %v followers the tier is %s, want %s", n, phase.followers, got, phase.want)
			}
		}
	}
}

func TestAnAuthorStaysInATierForTheDwellTime(t *testing.T) {
	t.Parallel()
	h := stepwise(t, rig.New(t, thresholds(time.Hour)).Open())
	h.setFollowers("ana", 9)
	equal(t, "on growing", h.retier("ana"), graph.Pull)
	h.setFollowers("ana", 1)
	equal(t, "within the dwell time", h.retier("ana"), graph.Pull)
	h.exec("UPDATE tiers SET changed_at = changed_at - interval '1 hour'")
	equal(t, "after it", h.retier("ana"), graph.Push)
}

func TestTheSchedulerRespectsAnOverrideUntilItEnds(t *testing.T) {
	t.Parallel()
	h := stepwise(t, rig.New(t, thresholds(0)).Open())
	h.setFollowers("big", 9)
	h.setFollowers("small", 1)
	h.setTier("big", graph.Push, time.Hour)
	h.setTier("small", graph.Pull, time.Hour)
	tiers := func() []graph.Tier { return []graph.Tier{h.retier("big"), h.retier("small")} }
	equal(t, "while held", tiers(), []graph.Tier{graph.Push, graph.Pull})
	h.exec("UPDATE overrides SET tier_until = until - interval '1 hour'")
	equal(t, "afterwards", tiers(), []graph.Tier{graph.Pull, graph.Push})
}
