package plan

import "github.com/fanline/fanline/internal/adaptive"

// Costs in microseconds of CPU, over all components. Those of one edge are adaptive delivery's own.
const (
	pushCost, mergeCost, loadCost = adaptive.PushCost, adaptive.MergeCost, adaptive.LoadCost

	postCost = 270.0 // accepting and storing a post
	jobCost  = 250.0 // cutting, queueing and closing a chunk
	pageCost = 200.0 // serving a page from one warm timeline
	// Plain pull serves a page with one SQL query, which visits each followee.
	queryCost, followeeCost = 500.0, 5.0
)
