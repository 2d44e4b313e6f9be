// Package synth generates repeatable social data for demos and benchmarks.
package synth

import (
	"iter"
	"math"
	"math/rand/v2"
)

// Zipf picks a rank in [0, n), with a chance of about 1/(rank+1). It inverts
// the continuous distribution, because rand.Zipf refuses an exponent of 1.
func Zipf(rng *rand.Rand, n int) int {
	return min(int(math.Pow(float64(n+1), rng.Float64())), n) - 1
}

// Graph describes a follow graph whose follower counts obey a power law. Users
// are numbered from 0, the most followed first.
type Graph struct {
	Users   int
	Follows int // mean followees per user; nobody follows more than half the users
	Seed    uint64
}

// Edges yields each (follower, author) pair once, grouped by follower and
// without self-follows. It holds one user's followees at a time, and yields the
// same pairs on every call.
func (g Graph) Edges() iter.Seq2[int, int] {
	return func(yield func(follower, author int) bool) {
		rng := rand.New(rand.NewPCG(g.Seed, 0))
		taken := map[int]bool{}
		for follower := range g.Users {
			followees := min(1+int(math.Round(rng.ExpFloat64()*float64(g.Follows-1))), g.Users/2)
			clear(taken)
			for len(taken) < followees {
				author := Zipf(rng, g.Users)
				if author == follower || taken[author] {
					continue
				}
				taken[author] = true
				if !yield(follower, author) {
					return
				}
			}
		}
	}
}
