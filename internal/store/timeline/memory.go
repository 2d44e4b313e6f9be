package timeline

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/fanline/fanline/internal/platform/ids"
)

// Memory is what the timelines' Redis uses.
type Memory struct {
	Used int64   // bytes, over all primaries
	Fill float64 // the share of maxmemory on the fullest primary; 0 without a limit
}

// Memory asks every primary.
func (s *Store) Memory(ctx context.Context) (Memory, error) {
	var mu sync.Mutex
	var total Memory
	err := s.redis.EachPrimary(ctx, func(ctx context.Context, node *redis.Client) error {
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

// Shed drops timelines, in no order, from each primary until enough says so of its memory or none
// are left.
func (s *Store) Shed(ctx context.Context, enough func(Memory) bool) error {
	err := s.redis.EachPrimary(ctx, func(ctx context.Context, node *redis.Client) error {
		for cursor := uint64(0); ; {
			if m, err := memoryOf(ctx, node); err != nil || enough(m) {
				return err
			}
			keys, next, err := node.Scan(ctx, cursor, keyPrefix+"{*}[tv]*", 200).Result()
			if err != nil {
				return err
			}
			feeds := make([]ids.Feed, len(keys))
			for i, key := range keys {
				feeds[i] = feedOf(key)
			}
			if err := s.Drop(ctx, feeds...); err != nil || next == 0 {
				return err
			}
			cursor = next
		}
	})
	if err != nil {
		return fmt.Errorf("shed timelines: %w", err)
	}
	return nil
}
