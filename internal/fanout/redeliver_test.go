package fanout_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/store/timeline"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestARestartedRedisIsSentOnlyWhatItLost(t *testing.T) {
	t.Parallel()
	r := rig.New(t, func(c *config.Config) { c.Limits.LagAfter = 0 })
	m := r.Manual()
	m.Follow("bo", "ana", "star")
	m.Warm("bo")
	m.Post("ana", "kept")
	m.Drain()
	late := m.Post("star", "late")
	delayed := m.Dispatch()
	m.Post("ana", "kept too")
	m.Deliver(m.Dispatch()...)
	m.Checkpoint()
	r.SaveRedis()

	m.Deliver(delayed...)
	lost := m.Post("ana", "lost")
	backdated, err := m.Publish.Create(t.Context(), store.Draft{Author: "ana", Body: "old", CreatedAt: time.Now().Add(-time.Hour)})
	rig.Must(t, err)
	m.Drain()
	m.Checkpoint()
	r.RestartRedis()

	want := rig.List("lost", "kept too", "late", "kept", "old")
	rig.Equal(t, "feed before anyone has noticed", m.Home("bo"), want)
	rig.Must(t, m.Fanout.ClaimRedis(t.Context()))
	rig.Equal(t, "owed again", slices.Sorted(slices.Values(m.Pending())), []int64{int64(backdated[0].Receipt.ID), int64(late), int64(lost)})
	rig.Equal(t, "feed while they are owed", m.Home("bo"), want)
	rig.Equal(t, "delivered while they are owed", m.Delivered("bo"), rig.List("kept too", "kept"))
	m.Drain()
	rig.Equal(t, "delivered", m.Delivered("bo"), want)
}

func TestAHalfDeliveredPostIsOwedFromItsFirstFollowerAgain(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.TinyCaps, func(c *config.Config) { c.QueueDepth = 2 })
	m := r.Manual()
	fans := m.Crowd("ana", 9)
	m.Checkpoint()
	r.SaveRedis()
	m.Post("ana", "hello")
	m.Deliver(m.Dispatch()...)
	r.RestartRedis()
	rig.Must(t, m.Fanout.ClaimRedis(t.Context()))
	m.Drain()
	for _, fan := range fans {
		rig.Equal(t, fan, m.Delivered(fan), rig.List("hello"))
	}
}

func TestABucketThatCannotBeMadeGoodGoesColdAlone(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(r *rig.Rig, key, older string) error{
		"no watermark": func(r *rig.Rig, key, _ string) error { return r.RedisClient.Del(t.Context(), key).Err() },
		"too old a watermark": func(r *rig.Rig, key, older string) error {
			return r.RedisClient.Set(t.Context(), key, older, 0).Err()
		},
		"a watermark from another history": func(r *rig.Rig, key, _ string) error {
			return r.RedisClient.SetRange(t.Context(), key, 8, "an epoch").Err()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, func(c *config.Config) { c.Limits.Redeliveries = 2 })
			m := r.Manual()
			m.Join("ana", "spoiled", "spared")
			key := fmt.Sprintf("fl1:{%d}w", timeline.Bucket(graph.HomeOf(m.Number("spoiled"))))
			m.Checkpoint()
			older := r.RedisClient.Get(t.Context(), key).Val()
			want := append(rig.List("lost"), m.PostBatch("ana", 3)...)
			m.Drain()
			m.Checkpoint()
			rig.Must(t, spoil(r, key, older))
			r.SaveRedis()
			m.Post("ana", "lost")
			m.Drain()

			r.RestartRedis()
			rig.Must(t, m.Fanout.ClaimRedis(t.Context()))
			rig.Equal(t, "posts owed again", len(m.Pending()), 1)
			m.Drain()
			rig.Equal(t, "the other bucket", m.Delivered("spared"), want)
			rebuilds := rig.Count(t, m.Metrics.Rebuilds)
			rig.Equal(t, "feed", m.Home("spoiled"), want)
			rig.Equal(t, "rebuilds", rig.Count(t, m.Metrics.Rebuilds)-rebuilds, 1)
		})
	}
}

func TestNoWatermarkIsWrittenToARedisThatWasReplacedUnnoticed(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	m := r.Manual()
	m.Join("ana", "bo")
	m.Checkpoint()
	r.SaveRedis()
	m.Post("ana", "lost")
	m.Drain()
	r.RestartRedis()
	_ = m.Fanout.Checkpoint(t.Context(), 0) // it may meet a dead connection first
	rig.Must(t, m.Fanout.ClaimRedis(t.Context()))
	m.Drain()
	rig.Equal(t, "delivered", m.Delivered("bo"), rig.List("lost"))
}

func TestABacklogDoesNotCountAsLost(t *testing.T) {
	t.Parallel()
	r := rig.New(t, func(c *config.Config) { c.Limits.Redeliveries = 2 })
	m := r.Manual()
	m.Join("ana", "bo")
	m.Checkpoint()
	r.SaveRedis()
	want := m.PostBatch("ana", 10)
	r.RestartRedis()
	rig.Must(t, m.Fanout.ClaimRedis(t.Context()))
	m.Drain()
	rig.Equal(t, "delivered", m.Delivered("bo"), want)
}

func TestABackupLoadedIntoARunningRedisGivesNoWrongFeed(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	m := r.Manual()
	m.Join("ana", "bo")
	m.Checkpoint()
	backup := map[string]string{}
	for _, key := range r.RedisClient.Keys(t.Context(), "fl1:{*").Val() {
		backup[key] = r.RedisClient.Dump(t.Context(), key).Val()
	}
	restore := func(suffix string) {
		for key, value := range backup {
			if strings.Contains(key, suffix) {
				rig.Must(t, r.RedisClient.RestoreReplace(t.Context(), key, 0, value).Err())
			}
		}
	}
	m.Post("ana", "lost")
	m.Drain()
	m.Checkpoint()

	restore("}")
	fresh := r.Manual() // it merges nothing, since nothing is pending
	rig.Equal(t, "feed at once", fresh.Home("bo"), rig.List("lost"))
	m.Checkpoint()
	rig.Equal(t, "feed after a checkpoint", fresh.Home("bo"), rig.List("lost"))
	rig.Equal(t, "rebuilds", rig.Count(t, fresh.Metrics.Rebuilds), 1)
	restore("}t")
	restore("}v")
	rig.Equal(t, "feed when its keys are restored last", fresh.Home("bo"), rig.List("lost"))
}

func TestLaggingAuthorsDoNotHoldTheWatermarkBack(t *testing.T) {
	t.Parallel()
	r := rig.New(t, func(c *config.Config) { c.Limits.LagAfter, c.Limits.MostLagging = 0, 1 })
	m := r.Manual()
	m.Follow("bo", "slow", "ana", "cy")
	m.Warm("bo")
	m.PostBatch("slow", 3)
	m.Drain()
	backdated, err := m.Publish.Create(t.Context(), store.Draft{Author: "slow", Body: "old", CreatedAt: time.Now().Add(-time.Hour)})
	rig.Must(t, err)
	delayed := m.Dispatch()
	m.PostBatch("ana", 3)
	m.Deliver(m.Dispatch()...)
	late := m.Post("cy", "one lagging author too many")
	m.Checkpoint()
	r.SaveRedis()
	m.Deliver(delayed...)
	m.Drain()

	r.RestartRedis()
	rig.Must(t, m.Fanout.ClaimRedis(t.Context()))
	rig.Equal(t, "owed again", slices.Sorted(slices.Values(m.Pending())), []int64{int64(backdated[0].Receipt.ID), int64(late)})
}
