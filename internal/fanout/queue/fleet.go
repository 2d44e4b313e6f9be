package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"
)

// Fleet is what the workers report through the queues' Redis.
type Fleet struct {
	// Workers are host:pid. One that was killed is listed for some seconds more.
	Workers []string `json:"workers"`
	// Deliveries is for taking rates. It lags a little, and starts again when Redis is emptied.
	Deliveries map[Name]int64 `json:"deliveries"`
	// Paused queues take jobs but hand none to workers.
	Paused []Name `json:"paused_queues"`
}

// Fleet reads the workers' heartbeats and counts. It fails if Redis refuses writes, as when it is
// full, since heartbeats are writes too and their absence then says nothing.
func (q *Queues) Fleet(ctx context.Context) (Fleet, error) {
	fleet := Fleet{Deliveries: map[Name]int64{}}
	for _, name := range Names {
		// The key never exists, so this changes nothing.
		if err := q.redis.SetXX(ctx, name.key("probe"), "", 0).Err(); err != nil {
			return Fleet{}, fmt.Errorf("try a write: %w", err)
		}
		delivered, err := q.redis.HGet(ctx, deliveriesKey, string(name)).Int64()
		if err != nil && !errors.Is(err, redis.Nil) {
			return Fleet{}, fmt.Errorf("read the deliveries: %w", err)
		}
		fleet.Deliveries[name] = delivered
		if q.redis.Exists(ctx, name.pausedKey()).Val() > 0 {
			fleet.Paused = append(fleet.Paused, name)
		}
	}
	servers, err := q.inspector.Servers()
	if err != nil {
		return Fleet{}, fmt.Errorf("list workers: %w", err)
	}
	for _, server := range servers {
		fleet.Workers = append(fleet.Workers, fmt.Sprintf("%s:%d", server.Host, server.PID))
	}
	slices.Sort(fleet.Workers)
	fleet.Workers = slices.Compact(fleet.Workers)
	return fleet, nil
}

// CountDeliveries adds to the fleet's count for a name.
func (q *Queues) CountDeliveries(ctx context.Context, name Name, n int64) {
	q.redis.HIncrBy(ctx, deliveriesKey, string(name), n) // a failure only dents a chart
}
