package plan

import (
	"cmp"
	"math"
	"slices"

	"github.com/fanline/fanline/internal/fanout/policy"
)

const (
	// headroom is how many times the predicted load the recommended fleet can carry.
	headroom = 2
	// deliverySeconds is how long the largest push may take.
	deliverySeconds = 30
	// The threshold in force stays unless another saves this share of the CPU, and these cores besides.
	worthShare, worthCores = 0.1, 0.05
	// Plain pull will do if it fits in half a core of Postgres, and takes 99 readers in 100 under 10 ms.
	plainPullCores, plainPullMicros = 0.5, 10_000
)

// Advice is the recommended settings and fleet. Processes are counted at one core each.
type Advice struct {
	PullAbove      int   `json:"pull_above"`
	PushBelow      int   `json:"push_below"`
	Workers        int   `json:"workers"`
	APIs           int   `json:"apis"`
	RedisMaxMemory int64 `json:"redis_maxmemory_bytes"`

	// Plain pull is one SQL query for each read, with no Redis and no Fanline.
	PlainPullWouldDo bool    `json:"plain_pull_would_do"`
	PlainPullCores   float64 `json:"plain_pull_cores"`
	PlainPullP99MS   float64 `json:"plain_pull_p99_ms"`
}

func (m *model) advise(rows []Row) Advice {
	price := func(r Row) float64 {
		if r.PullAbove == m.opts.PullAbove {
			return r.Cores*(1-worthShare) - worthCores
		}
		return r.Cores
	}
	best := slices.MinFunc(rows, func(a, b Row) int {
		return cmp.Or(cmp.Compare(m.strain(a), m.strain(b)), cmp.Compare(price(a), price(b)), cmp.Compare(b.PullAbove, a.PullAbove))
	})
	replicas := func(cores float64) int { return max(2, int(math.Ceil(headroom*cores))) } // two, so that one may fail
	const megabyte = 1 << 20
	a := Advice{
		PullAbove: best.PullAbove, PushBelow: m.opts.PushBelow,
		Workers: replicas(best.deliveryCores), APIs: replicas(best.Cores - best.deliveryCores),
		RedisMaxMemory: max(64, headroom*best.RedisBytes/megabyte+1) * megabyte,
	}
	if a.PullAbove != m.opts.PullAbove {
		a.PushBelow = a.PullAbove / 5 * 4
	}
	mean, p99 := m.followees()
	a.PlainPullCores = (m.Posts*policy.PostPrice + m.Reads*(policy.QueryPrice+mean*policy.FolloweePrice)) / 1e6
	slowest := policy.QueryPrice + float64(p99)*policy.FolloweePrice
	a.PlainPullP99MS, a.PlainPullWouldDo = slowest/1000, a.PlainPullCores <= plainPullCores && slowest <= plainPullMicros
	return a
}

// strain ranks what a threshold gives up. Late posts are worse than recent sets that overflow
// an API process's cache.
func (m *model) strain(r Row) int {
	rate := 1e6 / policy.PushPrice
	if m.opts.AuthorRate > 0 {
		rate = min(rate, float64(m.opts.AuthorRate))
	}
	switch {
	case r.WorstWrites > rate*deliverySeconds:
		return 2
	case r.PulledAuthors > m.opts.RecentSets:
		return 1
	}
	return 0
}

// followees is how many authors an active reader follows.
func (m *model) followees() (mean float64, p99 int) {
	counts := make([]int, len(m.users))
	for _, f := range m.follows {
		counts[f.reader()]++
	}
	var active []int
	for reader, chance := range m.reading {
		if chance > 0 {
			active, mean = append(active, counts[reader]), mean+chance/m.readers*float64(counts[reader])
		}
	}
	slices.Sort(active)
	return mean, active[len(active)*99/100]
}
