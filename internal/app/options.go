package app

import (
	"time"

	"github.com/fanline/fanline/internal/fanout"
	"github.com/fanline/fanline/internal/fanout/policy"
	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/feed/live"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/httpapi"
	"github.com/fanline/fanline/internal/plan"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/store/cache"
	"github.com/fanline/fanline/internal/store/timeline"
)

// This file hands each package the settings that it needs. None of them knows package config.

func graphOptions(c config.Config) graph.Options {
	return graph.Options{MaxFollowing: c.MaxFollowing, InactiveAfter: c.InactiveAfter}
}

func timelineOptions(c config.Config) timeline.Options {
	// The scheduler drops the timelines of readers who lapse. Expiry is for those that it misses.
	return timeline.Options{URL: c.RedisURL, Cap: c.TimelineCap, ViewBytes: c.CacheMB << 20 / 16, Lifetime: c.InactiveAfter + time.Minute}
}

func cacheOptions(c config.Config) cache.Options {
	return cache.Options{
		MB: c.CacheMB, RecentCap: c.AuthorRecentCap, Loads: c.PostgresReads,
		CatchUp: c.Limits.CatchUp, InFlight: c.Limits.InFlight, LagAfter: c.Limits.LagAfter, Backfills: c.Limits.Backfills,
	}
}

func policyOptions(c config.Config) policy.Options {
	return policy.Options{
		PullAbove: c.PullAbove, PushBelow: c.PushBelow, Dwell: c.TierDwell, Adaptive: c.Adaptive, RecentSets: cacheOptions(c).RecentSets(),
	}
}

func fanoutOptions(c config.Config) fanout.Options {
	return fanout.Options{
		ChunkSize: c.ChunkSize, LargeAbove: c.LargeAbove, AuthorRate: c.AuthorRate, QueueDepth: c.QueueDepth,
		AuthorsPerPass: c.Limits.AuthorsPerPass, WorkerSlots: c.WorkerConcurrency,
		LagAfter: c.Limits.LagAfter, MostLagging: c.Limits.MostLagging, Redeliveries: c.Limits.Redeliveries,
	}
}

func feedOptions(c config.Config) feed.Options {
	return feed.Options{
		TimelineCap: c.TimelineCap, PostgresReads: c.PostgresReads, QuickReturn: c.Limits.QuickReturn, HiddenPerPage: c.Limits.HiddenPerPage,
	}
}

func liveOptions(c config.Config) live.Options {
	return live.Options{
		MaxStreams: c.MaxStreams, MaxFollowing: c.MaxFollowing, CatchUps: max(c.PostgresReads/4, 2),
		CheckEvery: min(time.Second, c.InactiveAfter/4), // often enough to keep a listener active
	}
}

func apiOptions(c config.Config) httpapi.Options {
	return httpapi.Options{
		APIKeys: c.APIKeys, TokenSecrets: c.TokenSecrets, CORSOrigins: c.CORSOrigins,
		MaxStreams: c.MaxStreams, MaxUserStreams: c.MaxUserStreams, Version: Version(),
	}
}

// PlanOptions returns the settings that the capacity planner models.
func PlanOptions(c config.Config) plan.Options {
	return plan.Options{
		PullAbove: c.PullAbove, PushBelow: c.PushBelow, AuthorRate: c.AuthorRate, ChunkSize: c.ChunkSize,
		TimelineCap: c.TimelineCap, InactiveAfter: c.InactiveAfter, RecentSets: cacheOptions(c).RecentSets(),
	}
}
