// Package config declares, reads and checks every setting.
package config

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// Config holds the settings shared by all four programs. Flags documents each field.
type Config struct {
	PostgresURL         string
	PostgresReplicaURLs string
	PostgresSchema      string
	RedisURL            string
	QueueRedisURL       string

	APIKeys          []string
	TokenSecrets     []string
	CORSOrigins      []string
	Listen           string
	AdminListen      string
	AsynqmonWritable bool

	TimelineCap     int
	AuthorRecentCap int
	CacheMB         int
	PostgresReads   int
	MaxFollowing    int
	MaxStreams      int
	MaxUserStreams  int

	ChunkSize         int
	LargeAbove        int
	AuthorRate        int
	QueueDepth        int
	WorkerConcurrency int

	PullAbove         int
	PushBelow         int
	TierDwell         time.Duration
	InactiveAfter     time.Duration
	SchedulerInterval time.Duration
	Adaptive          bool

	LogLevel string
	Pprof    bool

	Limits Limits
}

// Limits are bounds on work and memory that have no flag. Each leads to another path through the
// code, so tests lower them.
type Limits struct {
	AuthorsPerPass int           // waiting authors that one pass of a dispatcher takes
	QuickReturn    int           // follows up to which an inactive reader's first read waits for pushes to resume
	HiddenPerPage  int           // hidden posts that a page passes over before it is cut short
	CatchUp        int           // posts or changes that a cache replays; further behind, it starts afresh
	InFlight       int           // undelivered posts that a read looks through one by one
	LagAfter       time.Duration // how long a post may be pending before its author is lagging
	MostLagging    int           // lagging authors that a watermark names
	Backfills      int           // imported authors that a cache remembers
	Redeliveries   int           // posts that are delivered again when Redis has lost them
}

// Default returns the settings that apply when none is given.
func Default() Config {
	var c Config
	c.Flags()
	return c
}

// Flags resets c to the defaults and returns a flag bound to each setting.
func (c *Config) Flags() *pflag.FlagSet {
	f := pflag.NewFlagSet("settings", pflag.ContinueOnError)
	f.SortFlags = false
	c.Limits = Limits{
		AuthorsPerPass: 256, QuickReturn: 2000, HiddenPerPage: 10_000, CatchUp: 20_000,
		InFlight: 512, LagAfter: 250 * time.Millisecond, MostLagging: 100, Backfills: 100_000, Redeliveries: 100_000,
	}
	f.StringVar(&c.PostgresURL, "postgres-url", "", "Postgres, directly or through a transaction pooler (required)")
	f.StringVar(&c.PostgresReplicaURLs, "postgres-replica-urls", "", "hot standbys that take the API's heavy reads, comma-separated; they may lag by any amount")
	f.StringVar(&c.PostgresSchema, "postgres-schema", "", "Postgres schema of the tables; empty means where they are, or fanline for a new installation")
	f.StringVar(&c.RedisURL, "redis-url", "", "Redis for timelines: standalone, Sentinel or Cluster (required)")
	f.StringVar(&c.QueueRedisURL, "queue-redis-url", "", "Redis for the job queues, set to noeviction; empty means the timelines' Redis")

	f.StringSliceVar(&c.APIKeys, "api-keys", nil, "keys that open the API, comma-separated (required by the API)")
	f.StringSliceVar(&c.TokenSecrets, "token-secrets", nil, "HS256 secrets of per-user tokens, comma-separated; empty turns tokens off")
	f.StringSliceVar(&c.CORSOrigins, "cors-origins", nil, "browser origins that may call the home routes, comma-separated, or *")
	f.StringVar(&c.Listen, "listen", "127.0.0.1:8080", "address of the API")
	f.StringVar(&c.AdminListen, "admin-listen", "", "address of /healthz, /readyz and /metrics; empty means 127.0.0.1:9090 (api), 9091 (worker) or 9092 (scheduler)")
	f.BoolVar(&c.AsynqmonWritable, "asynqmon-writable", false, "let asynqmon pause queues and delete or run jobs")

	f.IntVar(&c.TimelineCap, "timeline-cap", 800, "entries a cached timeline keeps after a trim")
	f.IntVar(&c.AuthorRecentCap, "author-recent-cap", 200, "entries in an author's recent set")
	f.IntVar(&c.CacheMB, "cache-mb", 128, "megabytes of posts and recent sets that each API process keeps; a sixteenth more holds views")
	f.IntVar(&c.PostgresReads, "postgres-reads", 8, "feed queries that each API process runs in Postgres at once")
	f.IntVar(&c.MaxFollowing, "max-following", 50000, "most follows per user, and most mutes and blocks together")
	f.IntVar(&c.MaxStreams, "max-streams", 10000, "most live streams that each API process holds")
	f.IntVar(&c.MaxUserStreams, "max-user-streams", 32, "most of those for one user, and never over half of them")

	f.IntVar(&c.ChunkSize, "chunk-size", 1000, "followers per job")
	f.IntVar(&c.LargeAbove, "large-above", 20000, "authors with more followers use fanout-large")
	f.IntVar(&c.AuthorRate, "author-rate", 100000, "deliveries a second per author, fleet-wide; 0 is unlimited")
	f.IntVar(&c.QueueDepth, "queue-depth", 256, "jobs per queue that authors share; the first job of a post may exceed it, up to 16 times")
	f.IntVar(&c.WorkerConcurrency, "worker-concurrency", 128, "jobs that each worker holds per queue")

	f.IntVar(&c.PullAbove, "pull-above", 100000, "authors with more followers move to the pull tier")
	f.IntVar(&c.PushBelow, "push-below", 80000, "authors with fewer followers move back to push")
	f.DurationVar(&c.TierDwell, "tier-dwell", 10*time.Minute, "least time between an author's tier changes, or adaptive changes to a reader's follows")
	f.DurationVar(&c.InactiveAfter, "inactive-after", 720*time.Hour, "readers away this long get no pushes")
	f.DurationVar(&c.SchedulerInterval, "scheduler-interval", 5*time.Second, "time between the scheduler's passes")
	f.BoolVar(&c.Adaptive, "adaptive", true, "choose push or pull for each follow from read and post rates")

	f.StringVar(&c.LogLevel, "log-level", "info", "debug, info, warn or error")
	f.BoolVar(&c.Pprof, "pprof", false, "serve /debug/pprof/ on the admin listener")
	return f
}

// EnvName is the environment variable behind a flag.
func EnvName(flag string) string {
	return "FANLINE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

// ReadEnv sets from the environment each of the settings that the command line left alone.
// settings must come from c.Flags.
func (c *Config) ReadEnv(settings *pflag.FlagSet) (err error) {
	settings.VisitAll(func(f *pflag.Flag) {
		value := strings.TrimSpace(os.Getenv(EnvName(f.Name)))
		if f.Changed || value == "" || err != nil {
			return
		}
		if cause := f.Value.Set(value); cause != nil {
			err = fmt.Errorf("%s is not a valid %s: %w", EnvName(f.Name), f.Value.Type(), cause)
		}
	})
	for _, list := range []*[]string{&c.APIKeys, &c.TokenSecrets, &c.CORSOrigins} {
		*list = strings.Fields(strings.Join(*list, " ")) // "a, b," is two entries
	}
	return err
}
