package store

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// Memory is what the timelines' Redis uses.
type Memory struct {
	Used int64   // bytes, over all primaries
	Fill float64 // the share of maxmemory on the fullest primary; 0 without a limit
}

// Memory asks every primary.
func (t *Timelines) Memory(ctx context.Context) (Memory, error) {
	var mu sync.Mutex
	var total Memory
	err := t.redis.EachPrimary(ctx, func(ctx context.Context, node *redis.Client) error {
		m, err := memoryOf(ctx, node)
		mu.Lock()
		defer mu.Unlock()
		total = Memory{total.Used + m.Used, max(total.Fill, m.Fill)}
		return err
	})
	return total, err
}

func memoryOf(ctx context.Context, node *redis.Client) (Memory, error) {
	info := node.InfoMap(ctx, "memory")
	if err := info.Err(); err != nil {
		return Memory{}, fmt.Errorf("read Redis memory: %w", err)
	}
	var m Memory
	m.Used, _ = strconv.ParseInt(info.Item("Memory", "used_memory"), 10, 64)
	if limit, _ := strconv.ParseFloat(info.Item("Memory", "maxmemory"), 64); limit > 0 {
		m.Fill = float64(m.Used) / limit
	}
	return m, nil
}

// Shed drops arbitrary timelines from each primary until enough says so of its memory, or none
// are left. It returns how many went. Feeds stay right: a dropped timeline is rebuilt when read.
func (t *Timelines) Shed(ctx context.Context, enough func(Memory) bool) (int, error) {
	var dropped atomic.Int64
	err := t.redis.EachPrimary(ctx, func(ctx context.Context, node *redis.Client) error {
		for cursor := uint64(0); ; {
			if m, err := memoryOf(ctx, node); err != nil || enough(m) {
				return err
			}
			keys, next, err := node.Scan(ctx, cursor, keyPrefix+"*", 200).Result()
			if err != nil {
				return err
			}
			pipe := node.Pipeline()
			for _, key := range keys {
				pipe.Del(ctx, logKey(readerOf(key)), viewKey(readerOf(key)))
			}
			cmds, err := pipe.Exec(ctx)
			for _, cmd := range cmds {
				if del, ok := cmd.(*redis.IntCmd); ok && del.Val() > 0 {
					dropped.Add(1)
				}
			}
			if redis.HasErrorPrefix(err, "MOVED") { // a leftover in a slot that this node has lost
				err = nil
			}
			if cursor = next; err != nil || cursor == 0 {
				return err
			}
		}
	})
	if err != nil {
		return int(dropped.Load()), fmt.Errorf("shed timelines: %w", err)
	}
	return int(dropped.Load()), nil
}
