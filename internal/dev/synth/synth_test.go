package synth

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func pairs(g Graph) (all [][2]int) {
	for follower, author := range g.Edges() {
		all = append(all, [2]int{follower, author})
	}
	return all
}

func TestZipfGivesEachDecadeAnEqualShare(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	decades := map[int]int{}
	for range 30_000 {
		digits := 0
		for n := Zipf(rng, 999) + 1; n > 0; n /= 10 {
			digits++
		}
		decades[digits]++
	}
	for digits, picks := range decades {
		if digits < 1 || digits > 3 || picks < 9_500 || picks > 10_500 {
			t.Errorf("%d picks of %d-digit ranks, want about 10,000 each of 1, 2 and 3 digits", picks, digits)
		}
	}
}

func TestGraphIsSimpleAndSkewed(t *testing.T) {
	g := Graph{Users: 2000, Follows: 20, Seed: 7}
	seen := map[[2]int]bool{}
	followers := make([]int, g.Users)
	for _, pair := range pairs(g) {
		if seen[pair] || pair[0] == pair[1] {
			t.Fatalf("edge %v is a repeat or a self-follow", pair)
		}
		seen[pair] = true
		followers[pair[1]]++
	}
	if len(seen) < 38_000 || len(seen) > 42_000 {
		t.Errorf("%d edges, want about 40,000", len(seen))
	}
	if followers[0] < 1000 || followers[1000] > 20 {
		t.Errorf("the first user has %d followers and the middle one %d", followers[0], followers[1000])
	}
}

func TestSeedDecidesTheGraph(t *testing.T) {
	g := Graph{Users: 100, Follows: 5, Seed: 1}
	first := pairs(g)
	if !slices.Equal(first, pairs(g)) {
		t.Error("one seed gave two graphs")
	}
	g.Seed++
	if slices.Equal(first, pairs(g)) {
		t.Error("two seeds gave one graph")
	}
}

func TestTinyGraphsEnd(t *testing.T) {
	for users, want := range []int{0, 0, 2, 3} {
		if got := len(pairs(Graph{Users: users, Follows: 50})); got != want {
			t.Errorf("%d users gave %d edges, want %d", users, got, want)
		}
	}
}
