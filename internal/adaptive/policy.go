// Package adaptive chooses push or pull for each follow from how often the reader reads and the
// author posts, after Silberstein, Terrace, Cooper and Ramakrishnan, "Feeding Frenzy" (SIGMOD 2010).
//
// It only sets the edge's push flag. Delivery and reading are the same either way, so a poor
// choice costs time and never a post.
package adaptive

// Costs in microseconds of CPU, over all components. Only their ratios matter.
const (
	PushCost  = 2.0  // one post to one follower
	MergeCost = 0.15 // one recent set merged into one read
	LoadCost  = 25.0 // bringing that set from Postgres, which the author's followers share
	// A flip rewrites the edge, and makes the reader's next read a rebuild.
	edgeFlipCost, rebuildCost = 25.0, 1500.0
	// reviewCost is looking at one edge.
	reviewCost = 2.0
	// deadBand is how many times dearer the present way must be, so that close calls stay put.
	deadBand = 2
)

// Edge is a follow, with the recent counts of its reader's reads and its author's posts.
type Edge struct {
	Pushed       bool
	Reads, Posts float64
	Followers    int64
}

// Gain is what the other way would have saved over the counted past, less the cost of flipping.
// It is 0 where the edge should stay as it is.
func (e Edge) Gain() float64 {
	present := e.Posts * PushCost
	other := (e.Reads + 1) * (MergeCost + LoadCost/float64(max(e.Followers, 1))) // an active reader will be back
	if !e.Pushed {
		present, other = other, present
	}
	if present <= deadBand*other+edgeFlipCost {
		return 0
	}
	return present - other - edgeFlipCost
}
