package policy

import (
	"math"
)

// Prices are microseconds of CPU over all components, rounded from docs/performance.md.
// Adaptive delivery and the planner use them.
const (
	// PostPrice is accepting and storing a post.
	PostPrice = 150.0
	// JobPrice is cutting, queueing and closing a chunk.
	JobPrice = 150.0
	// PushPrice is appending one post to one timeline.
	PushPrice = 2.0
	// PagePrice is serving a page from one warm timeline.
	PagePrice = 100.0
	// RebuildPrice is making a cold timeline warm.
	RebuildPrice = 1000.0
	// QueryPrice is plain pull's one SQL query for a page.
	QueryPrice = 450.0
	// FolloweePrice is what each followee adds to that query.
	FolloweePrice = 1.5

	// A recent set is merged into a read, and first loaded if the process lacks it.
	mergePrice, loadPrice = 0.25, 30.0
)

// MergePrice is the price, for each read, of pulling one author out of a graph with so many follows.
//
// A process remembers about its last recentSets lookups, and each names the author with a chance
// of followers/follows. So pulling is nearly free on a small graph, and on a large one only for
// popular authors.
func MergePrice(followers, follows int64, recentSets int) float64 {
	return mergePrice + loadPrice*math.Exp(-float64(recentSets)*float64(followers)/float64(max(follows, 1)))
}
