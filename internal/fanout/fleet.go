package fanout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

const (
	// tallyKey is a hash in the queues' Redis: the deliveries made so far, by queue. It shares
	// asynq's prefix so that one ACL pattern covers both.
	tallyKey = "asynq:fanline:deliveries"
	// LeaseKey holds the lease of the queues' Redis.
	LeaseKey = "asynq:fanline:lease"
	// tallyEvery makes one command a second from a worker's two queues.
	tallyEvery = 2 * time.Second
)

// key names one of the queue's keys, as asynq lays them out.
func (q Queue) key(name string) string { return "asynq:{" + string(q) + "}:" + name }

// Fleet is what the workers report through the queues' Redis.
type Fleet struct {
	// Workers are host:pid. One that was killed is listed for some seconds more.
	Workers []string `json:"workers"`
	// Deliveries is for taking rates. It lags a little, and starts again when Redis is emptied.
	Deliveries map[Queue]int64 `json:"deliveries"`
	// Paused queues take jobs but hand none to workers.
	Paused []Queue `json:"paused_queues"`
}

// SeeFleet reads the workers' heartbeats and tallies. It fails if Redis refuses writes, as when it is
// full, since heartbeats are writes too and their absence then says nothing.
func SeeFleet(ctx context.Context, rdb redis.UniversalClient) (Fleet, error) {
	fleet := Fleet{Deliveries: map[Queue]int64{}}
	for _, queue := range Queues {
		// The key never exists, so this changes nothing.
		if err := rdb.SetXX(ctx, queue.key("probe"), "", 0).Err(); err != nil {
			return Fleet{}, fmt.Errorf("try a write: %w", err)
		}
		tally, err := rdb.HGet(ctx, tallyKey, string(queue)).Int64()
		if err != nil && !errors.Is(err, redis.Nil) {
			return Fleet{}, fmt.Errorf("read the deliveries: %w", err)
		}
		fleet.Deliveries[queue] = tally
		if rdb.Exists(ctx, queue.key("paused")).Val() > 0 {
			fleet.Paused = append(fleet.Paused, queue)
		}
	}
	servers, err := asynq.NewInspectorFromRedisClient(rdb).Servers()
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

// tally adds the deliverer's work to the fleet's count until ctx ends.
func (d *Deliverer) tally(ctx context.Context, rdb redis.UniversalClient) {
	tick := time.NewTicker(tallyEvery)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		if n := d.untallied.Swap(0); n > 0 {
			rdb.HIncrBy(ctx, tallyKey, string(d.queue), n) // a failure only dents a chart
		}
	}
}
