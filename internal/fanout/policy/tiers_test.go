package policy_test

import (
	"slices"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
)

// retier runs the scheduler's pass and says where it leaves the author.
func retier(h rig.Manual, author string) graph.Tier {
	h.T.Helper()
	h.RunDuties("tiers", "cleanup")
	user, err := h.Graph.User(h.Ctx, author)
	rig.Must(h.T, err)
	return user.Tier
}

// setFollowers leaves an author with n followers, of at most ten.
func setFollowers(h rig.Manual, author string, n int) {
	for i, fan := range rig.List("0", "1", "2", "3", "4", "5", "6", "7", "8", "9") {
		if i < n {
			h.Follow(fan, author)
		} else {
			rig.Must(h.T, h.Graph.Remove(h.Ctx, graph.Follows, graph.Edge{From: fan, To: author}))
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
	h := p.Manual()
	p.Manual().Join("ana", "reads at each step", "reads long after")
	var want []string
	for _, tier := range []graph.Tier{graph.Push, graph.Pull, graph.Push} {
		h.SetTier("ana", tier, time.Hour)
		want = append(p.PostMany("ana", string(tier), 5), want...)
		p.Drain()
		rig.Equal(t, "as "+string(tier), p.Delivered("reads at each step", "limit=4"), want)
	}
	h.Exec("UPDATE changes SET logged_at = now() - interval '1 year'; UPDATE tiers SET changed_at = now() - interval '1 year'")
	h.RunDuties()
	for _, pod := range []*rig.Process{p, r.Start(rig.API)} {
		rig.Equal(t, "long after", pod.Home("reads long after", "limit=4"), want)
	}
}

func TestPullTierPostsAreFreshWithNoWorker(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.TinyCaps)
	a, b := r.Start(rig.API), r.Start(rig.API)
	b.Manual().Join("star", "bo")
	a.Manual().SetTier("star", graph.Pull, time.Hour)
	var want []string
	for _, body := range rig.List("1", "2", "3", "4", "5") {
		a.Post("star", body)
		want = slices.Insert(want, 0, body)
		rig.Equal(t, "through the other pod", b.Delivered("bo", "limit=2"), want)
	}
	rig.Equal(t, "pending", a.Status().PendingPosts, 0)
}

func TestAnAuthorAtTheThresholdDoesNotFlap(t *testing.T) {
	t.Parallel()
	h := rig.New(t, thresholds(0)).Manual()
	for _, phase := range []struct {
		followers []int
		want      graph.Tier
	}{
		{[]int{4, 5, 4, 5}, graph.Push},
		{[]int{6, 5, 6, 5, 4, 3}, graph.Pull},
		{[]int{2, 3, 2, 3, 5}, graph.Push},
	} {
		for _, n := range phase.followers {
			setFollowers(h, "ana", n)
			if got := retier(h, "ana"); got != phase.want {
				t.Fatalf("at %d of %v followers the tier is %s, want %s", n, phase.followers, got, phase.want)
			}
		}
	}
}

func TestAnAuthorStaysInATierForTheDwellTime(t *testing.T) {
	t.Parallel()
	h := rig.New(t, thresholds(time.Hour)).Manual()
	setFollowers(h, "ana", 9)
	rig.Equal(t, "on growing", retier(h, "ana"), graph.Pull)
	setFollowers(h, "ana", 1)
	rig.Equal(t, "within the dwell time", retier(h, "ana"), graph.Pull)
	h.Exec("UPDATE tiers SET changed_at = changed_at - interval '1 hour'")
	rig.Equal(t, "after it", retier(h, "ana"), graph.Push)
}

func TestTheSchedulerRespectsAnOverrideUntilItEnds(t *testing.T) {
	t.Parallel()
	h := rig.New(t, thresholds(0)).Manual()
	setFollowers(h, "big", 9)
	setFollowers(h, "small", 1)
	h.SetTier("big", graph.Push, time.Hour)
	h.SetTier("small", graph.Pull, time.Hour)
	tiers := func() []graph.Tier { return []graph.Tier{retier(h, "big"), retier(h, "small")} }
	rig.Equal(t, "while held", tiers(), []graph.Tier{graph.Push, graph.Pull})
	h.Exec("UPDATE overrides SET tier_until = tier_until - interval '1 hour'")
	rig.Equal(t, "afterwards", tiers(), []graph.Tier{graph.Pull, graph.Push})
}
