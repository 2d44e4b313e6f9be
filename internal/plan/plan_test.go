package plan_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/plan"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/transfer"
)

// star is 99 fans of one author, each listed twice, and one follow back.
func star(t *testing.T) *plan.Graph {
	t.Helper()
	edges := "star,fan0\n"
	for i := range 2 * 99 {
		edges += fmt.Sprintf("fan%d,star\n", i/2)
	}
	g, err := plan.FromEdges(transfer.Follows(strings.NewReader("follower,author\n"+edges), transfer.EdgeOptions{}))
	rig.Must(t, err)
	return g
}

func TestCountsOnAGraphSmallEnoughToCheckByHand(t *testing.T) {
	t.Parallel()
	p, err := plan.Make(star(t), plan.Load{Posts: 1, Reads: 1, Active: new(0.5)}, app.PlanOptions(config.Default()))
	rig.Must(t, err)
	for pullAbove, want := range map[int]string{
		0:   "2 pulled, writes 0.000 to 0, lists 2.00 to 2",
		30:  "1 pulled, writes 0.005 to 1, lists 1.99 to 2",
		100: "0 pulled, writes 0.500 to 50, lists 1.00 to 1",
	} {
		r := rowAt(p, pullAbove)
		got := fmt.Sprintf("%d pulled, writes %.3f to %v, lists %.2f to %d", r.PulledAuthors, r.MeanWrites, r.WorstWrites, r.MeanLists, r.WorstLists)
		if got != want {
			t.Errorf("above %d: got %s, want %s", pullAbove, got, want)
		}
	}
}

func TestAdviceFollowsTheLoad(t *testing.T) {
	t.Parallel()
	advise := func(posts, reads float64, authorRate int) plan.Advice {
		cfg := config.Default()
		cfg.AuthorRate = authorRate
		p, err := plan.Make(star(t), plan.Load{Posts: posts, Reads: reads, Active: new(1.0), Skew: new(1.0)}, app.PlanOptions(cfg))
		rig.Must(t, err)
		return p.Advice
	}
	if a := advise(1, 1, 0); !a.PlainPullWouldDo || a.PullAbove != config.Default().PullAbove || a.Workers != 2 {
		t.Errorf("a light load needs nothing special, but got %+v", a)
	}
	if a := advise(1, 100_000, 0); a.PlainPullWouldDo || a.PullAbove < 99 || a.APIs <= 2 {
		t.Errorf("many reads need pushes and API processes, but got %+v", a)
	}
	if a := advise(10_000, 1, 0); a.PullAbove >= 99 || a.PushBelow > a.PullAbove {
		t.Errorf("posts that nobody reads should be pulled, but got %+v", a)
	}
	if a := advise(0.01, 10, 1); a.PullAbove >= 99 {
		t.Errorf("a post that would take 99 s to push should be pulled, but got %+v", a)
	}
}

func TestBadInputNamesItsCause(t *testing.T) {
	t.Parallel()
	for cause, load := range map[string]plan.Load{
		"--posts": {Posts: -1}, "--reads": {Reads: math.NaN()}, "--active": {Active: new(30.0)}, "--skew": {Skew: new(9.0)}, "--history": {History: -1},
	} {
		if _, err := plan.Make(star(t), load, app.PlanOptions(config.Default())); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want an error naming %s", err, cause)
		}
	}
	if _, err := plan.Make(new(plan.Graph), plan.Load{}, app.PlanOptions(config.Default())); err == nil {
		t.Error("planned for an empty graph")
	}
	if _, err := plan.FromEdges(transfer.Follows(strings.NewReader("1,2\n2,3\n3,4\n5\n"), transfer.EdgeOptions{})); err == nil || !strings.Contains(err.Error(), "line 4") {
		t.Errorf("got %v, want an error naming line 4", err)
	}
}
