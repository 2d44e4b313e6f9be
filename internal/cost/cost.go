// Package cost prices the ways of getting a post to a reader, for adaptive delivery and the planner.
// Prices are microseconds of CPU over all components, rounded from docs/performance.md.
package cost

import (
	"math"

	"github.com/fanline/fanline/internal/config"
	"github.com/fanline/fanline/internal/store"
)

const (
	// Post is accepting and storing a post.
	Post = 150.0
	// Job is cutting, queueing and closing a chunk.
	Job = 150.0
	// Push is appending one post to one timeline.
	Push = 2.0
	// Page is serving a page from one warm timeline.
	Page = 100.0
	// Rebuild is making a cold timeline warm.
	Rebuild = 1000.0
	// Query is plain pull's one SQL query for a page.
	Query = 450.0
	// Followee is what each followee adds to that query.
	Followee = 1.5

	// A recent set is merged into a read, and first loaded if the process lacks it.
	merge, load = 0.25, 30.0
)

// Merge is the price, for each read, of pulling one author out of a graph with so many follows.
//
// A process remembers about its last RecentSets lookups, and each names the author with a chance
// of followers/follows. So pulling is nearly free on a small graph, and on a large one only for
// popular authors.
func Merge(followers, follows int64, cfg config.Config) float64 {
	return merge + load*math.Exp(-float64(store.RecentSets(cfg))*float64(followers)/float64(max(follows, 1)))
}
