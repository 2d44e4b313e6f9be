package redisconn

import (
	"context"
	"maps"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// routes notices when a Cluster's keys go to other nodes than those last identified. Its client follows
// a redirection by itself, and may do so over a connection that it made while the node was a replica.
type routes struct {
	primaries atomic.Pointer[map[*redis.Client]bool]
	changes   atomic.Int64
}

// expect notes the primaries. Others than last time are a change.
func (r *routes) expect(primaries map[*redis.Client]bool) {
	if last := r.primaries.Swap(&primaries); last != nil && !maps.Equal(*last, primaries) {
		r.changes.Add(1)
	}
}

// watch has each pipeline that is sent to the node count as a change, unless the node is expected.
func (r *routes) watch(node *redis.Client) { node.AddHook(routeHook{r, node}) }

type routeHook struct {
	routes *routes
	node   *redis.Client
}

func (routeHook) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (routeHook) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (h routeHook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		if expected := h.routes.primaries.Load(); expected != nil && !(*expected)[h.node] {
			h.routes.changes.Add(1)
		}
		return next(ctx, cmds)
	}
}
