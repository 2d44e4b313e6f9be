package policy

// Adaptive delivery chooses push or pull for each follow from how often the reader reads and the
// author posts, after Silberstein, Terrace, Cooper and Ramakrishnan, "Feeding Frenzy" (SIGMOD 2010).

const (
	// flipCost is rewriting one edge, and reviewCost looking at one, on the scale of the prices.
	flipCost, reviewCost = 30.0, 3.0
	// deadBand is how many times dearer the present way must be, so that close calls stay put.
	deadBand = 2
	// Reviews go on without a pause while they gain this many times what they spend.
	hurryAbove = 2
)

// Edge is a follow, with the recent counts of its reader's reads and its author's posts.
type Edge struct {
	Pushed       bool
	Reads, Posts float64
	Followers    int64   // of the author, who share the cost of a post's job
	MergeCost    float64 // of the author's recent set, for each read
}

// Gain is what the other way would have saved over the counted past, less the cost of flipping.
// It is 0 where the edge should stay as it is.
func (e Edge) Gain() float64 {
	present := e.Posts * (PushPrice + JobPrice/float64(max(e.Followers, 1)))
	other := (e.Reads + 1) * e.MergeCost // an active reader will be back
	if !e.Pushed {
		present, other = other, present
	}
	if present <= deadBand*other+flipCost {
		return 0
	}
	return present - other - flipCost
}
