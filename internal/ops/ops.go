// Package ops is the work that spans the other packages and serves no read: status, explaining and
// verifying feeds, freeing Redis memory, and erasing users. Commands, the console, the API and the
// scheduler all get it from here.
package ops

import (
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/fanout"
	"github.com/fanline/fanline/internal/fanout/policy"
	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/feed/live"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/metrics"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/store/timeline"
)

// Ops holds what the work acts on. It only reads from DB, and only reports on Standbys.
type Ops struct {
	DB        *pg.DB
	Standbys  *pg.Standbys
	Graph     *graph.Graph
	Posts     *store.Posts
	Timelines *timeline.Store
	Feed      *feed.Service
	Live      *live.Service
	Fanout    *fanout.Fanout
	Policy    *policy.Policy
	Queues    *queue.Queues
	Metrics   *metrics.Set
	Log       *zap.Logger

	AuthorRate int // of an author who has no override
	Version    string
}
