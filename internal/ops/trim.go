package ops

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store/timeline"
)

// Dropping a timeline changes no feed: its next read rebuilds it. These are the reasons to drop some.

// Lapse stops pushes to a batch of the readers who have been away too long, drops their timelines,
// and reports whether there were any.
func (o *Ops) Lapse(ctx context.Context) (bool, error) {
	lapsed, err := o.Graph.Lapse(ctx)
	if err != nil || len(lapsed) == 0 {
		return false, err
	}
	o.Metrics.Lapses.Add(float64(len(lapsed)))
	feeds := make([]ids.Feed, len(lapsed))
	for i, reader := range lapsed {
		feeds[i] = graph.HomeOf(reader)
	}
	return true, o.Timelines.Drop(ctx, feeds...)
}

// MakeRoom drops timelines before a Redis fills. A full one would refuse rebuilds or, if it also
// holds the queues, refuse or evict jobs.
func (o *Ops) MakeRoom(ctx context.Context) error {
	const full, roomy = 0.95, 0.9
	memory, err := o.Timelines.Memory(ctx)
	if err != nil {
		return err
	}
	o.Metrics.RedisUsed.Set(float64(memory.Used))
	o.Metrics.RedisFill.Set(memory.Fill)
	if memory.Fill < full {
		return nil
	}
	o.Log.Warn("Redis is nearly full; dropping timelines", zap.Float64("fill", memory.Fill))
	return o.Timelines.Shed(ctx, func(m timeline.Memory) bool { return m.Fill < roomy })
}

// TrimIdle drops the timelines of readers away for idle or longer, the longest away first. It
// reports whether it stopped because Redis was down to target bytes.
func (o *Ops) TrimIdle(ctx context.Context, idle time.Duration, target int64) (reached bool, err error) {
	small := func() (bool, error) {
		memory, err := o.Timelines.Memory(ctx)
		return memory.Used <= target, err
	}
	for feeds, err := range o.Graph.Idlest(ctx, idle) {
		if err != nil {
			return false, err
		}
		if reached, err := small(); reached || err != nil {
			return reached, err
		}
		if err := o.Timelines.Drop(ctx, feeds...); err != nil {
			return false, err
		}
	}
	return small()
}

// TrimAll drops every timeline, even those that no active reader owns.
func (o *Ops) TrimAll(ctx context.Context) error {
	return o.Timelines.Shed(ctx, func(timeline.Memory) bool { return false })
}
