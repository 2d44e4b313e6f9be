package fanout

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fanline/fanline/internal/platform/ids"
)

func TestMergeGivesEachFollowerTheirPostsInOnePush(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, users := range []int64{5, 5000, 1 << 40} {
		var jobs []pagedJob
		want, total := map[ids.Feed][]ids.Post{}, 0
		for n := range ids.Post(30) {
			job := pagedJob{Job: &Job{Posts: []ids.Post{3 * n, 3*n + 1, 3*n + 2}[:1+n%3]}}
			for range n % 7 * 100 {
				job.feeds = append(job.feeds, ids.Feed(1+rng.Int64N(users)))
			}
			slices.Sort(job.feeds)
			job.feeds = slices.Compact(job.feeds)
			for _, follower := range job.feeds {
				want[follower], total = append(want[follower], job.Posts...), total+len(job.Posts)
			}
			jobs = append(jobs, job)
		}
		pushes, deliveries := merge(jobs)
		got := map[ids.Feed][]ids.Post{}
		for _, push := range pushes {
			got[push.Feed] = ids.Unpack[ids.Post](push.Posts)
		}
		if diff := cmp.Diff(want, got); diff != "" || deliveries != total || len(pushes) != len(want) {
			t.Errorf("among %d users: %d pushes and %d deliveries, want %d and %d\n%s", users, len(pushes), deliveries, len(want), total, diff)
		}
	}
}
