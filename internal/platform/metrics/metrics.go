// Package metrics declares every Prometheus series. No label holds a user or a post.
package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Set is one process's metrics.
type Set struct {
	Registry *prometheus.Registry

	Requests       *prometheus.CounterVec
	Posts          prometheus.Counter
	ReadSeconds    *prometheus.HistogramVec
	CacheLookups   *prometheus.CounterVec
	Rebuilds       prometheus.Counter
	Patches        prometheus.Counter
	RefillsWaiting prometheus.Gauge
	Streams        prometheus.Gauge

	FanoutLag  *prometheus.HistogramVec
	Deliveries *prometheus.CounterVec
	Jobs       *prometheus.CounterVec
	Throttled  *prometheus.CounterVec
	Redrives   *prometheus.CounterVec

	PendingPosts    *prometheus.GaugeVec
	OldestPending   *prometheus.GaugeVec
	OpenChunks      *prometheus.GaugeVec
	FailingChunks   *prometheus.GaugeVec
	PendingErasures prometheus.Gauge
	TierChanges     *prometheus.CounterVec
	AdaptiveFlips   *prometheus.CounterVec
	Lapses          prometheus.Counter
	Passes          *prometheus.CounterVec

	HeavyReads    *prometheus.CounterVec
	StandbyUsable *prometheus.GaugeVec
	StandbyLag    *prometheus.GaugeVec

	RedisUp        prometheus.Gauge
	RedisUsed      prometheus.Gauge
	RedisFill      prometheus.Gauge
	RefusedAppends prometheus.Counter
	CacheResets    prometheus.Counter
	Redelivered    prometheus.Counter
}

// New makes a Set on a registry of its own.
func New() *Set {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	auto := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return auto.NewCounterVec(prometheus.CounterOpts{Name: "fanline_" + name + "_total", Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return auto.NewGaugeVec(prometheus.GaugeOpts{Name: "fanline_" + name, Help: help}, labels)
	}
	seconds := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return auto.NewHistogramVec(prometheus.HistogramOpts{Name: "fanline_" + name + "_seconds", Help: help, Buckets: buckets}, labels)
	}
	return &Set{
		Registry: registry,

		Requests:       counter("http_requests", "API requests answered.", "operation", "code"),
		Posts:          counter("posts", "Posts accepted.").WithLabelValues(),
		ReadSeconds:    seconds("home_read", "Time to read a page of a home feed, by how many authors the reader follows.", prometheus.ExponentialBuckets(0.00025, 2, 15), "following"),
		CacheLookups:   counter("cache_lookups", "Lookups of timelines, posts and recent sets.", "cache", "result"),
		Rebuilds:       counter("timeline_rebuilds", "Timelines built from nothing.").WithLabelValues(),
		Patches:        counter("timeline_patches", "Timelines brought up to date with a follow, a mute or an import.").WithLabelValues(),
		RefillsWaiting: gauge("timeline_refills_waiting", "Timelines waiting to be built or patched, or under way.").WithLabelValues(),
		Streams:        gauge("streams", "Open live streams.").WithLabelValues(),

		FanoutLag:  seconds("fanout_lag", "Time from accepting a post to delivering a chunk of it.", []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300}, "queue"),
		Deliveries: counter("deliveries", "Posts pushed to followers.", "queue"),
		Jobs:       counter("jobs", "Chunk jobs run.", "queue", "result"),
		Throttled:  counter("throttled", "Times that an author's next chunk was held back by their rate.", "queue"),
		Redrives:   counter("redrives", "Lost or failed chunks queued again.", "queue"),

		PendingPosts:    gauge("pending_posts", "Accepted posts not yet delivered to everyone.", "queue"),
		OldestPending:   gauge("oldest_pending_seconds", "Age of the oldest pending post.", "queue"),
		OpenChunks:      gauge("open_chunks", "Chunks queued or running.", "queue"),
		FailingChunks:   gauge("failing_chunks", "Open chunks that have been queued again three times or more.", "queue"),
		PendingErasures: gauge("pending_erasures", "Erased users not yet purged.").WithLabelValues(),
		TierChanges:     counter("tier_changes", "Authors moved between tiers.", "to"),
		AdaptiveFlips:   counter("adaptive_flips", "Follows that adaptive delivery moved between push and pull.", "to"),
		Lapses:          counter("lapsed_readers", "Readers found inactive.").WithLabelValues(),
		Passes:          counter("scheduler_passes", "Scheduler passes.", "duty", "result"),

		HeavyReads:    counter("heavy_reads", "Postgres queries that a standby could take, by the kind of server that answered.", "server"),
		StandbyUsable: gauge("standby_usable", "Whether this process sends reads to a Postgres standby.", "standby"),
		StandbyLag:    gauge("standby_lag_bytes", "How much of the primary's log a standby had yet to replay at its last check; NaN if unknown.", "standby"),

		RedisUp:        gauge("redis_up", "Whether this process can use the timelines' Redis.").WithLabelValues(),
		RedisUsed:      gauge("redis_memory_bytes", "Memory used by the timelines' Redis, over all primaries.").WithLabelValues(),
		RedisFill:      gauge("redis_memory_fill_ratio", "Share of maxmemory used on the fullest primary; 0 without a limit.").WithLabelValues(),
		RefusedAppends: counter("refused_appends", "Timelines dropped because Redis refused an append, as when it is full.").WithLabelValues(),
		CacheResets:    counter("cache_resets", "Times this process found new Redis primaries.").WithLabelValues(),
		Redelivered:    counter("redelivered_posts", "Posts owed again because new Redis primaries may have lost them.").WithLabelValues(),
	}
}

// Result is the label for an outcome.
func Result(err error) string {
	if err != nil {
		return "error"
	}
	return "ok"
}

// Lookups counts hits and misses in one cache.
func (s *Set) Lookups(cache string) func(hits, misses int) {
	hit, miss := s.CacheLookups.WithLabelValues(cache, "hit"), s.CacheLookups.WithLabelValues(cache, "miss")
	return func(hits, misses int) {
		hit.Add(float64(hits))
		miss.Add(float64(misses))
	}
}
