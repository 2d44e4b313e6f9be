// Package rig runs Fanline inside a test, on a database and a Redis of the test's own.
package rig

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/dev/localdb"
	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/platform/auth"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// Key is the API key of every Rig.
const Key = "a-key-for-tests-0123456789"

// Rig is a migrated database, a Redis, and the settings that point at them.
type Rig struct {
	Config      config.Config
	Redis       *localdb.Redis
	RedisClient *redis.Client // the test's own

	t      testing.TB
	warmed *sync.Map // by reader, the stored view of the timeline that Warm left
}

// New makes the servers. Each tune may change the default settings.
func New(t testing.TB, tune ...func(*config.Config)) *Rig {
	t.Helper()
	r := &Rig{Config: config.Default(), Redis: testenv.Redis(t), t: t, warmed: new(sync.Map)}
	r.connectRedis()
	r.Config.PostgresURL, r.Config.RedisURL = testenv.Postgres(t), r.Redis.URL()
	r.Config.APIKeys, r.Config.SchedulerInterval = []string{Key}, 50*time.Millisecond
	for _, change := range tune {
		change(&r.Config)
	}
	db, err := pg.Open(t.Context(), r.Config.PostgresURL, r.Config.PostgresSchema)
	Must(t, err)
	defer db.Close()
	_, err = db.Migrate(t.Context())
	Must(t, err)
	return r
}

// TinyCaps is a tune under which a few posts or followers cross a timeline's cap, a recent set's and a chunk's.
func TinyCaps(c *config.Config) { c.TimelineCap, c.AuthorRecentCap, c.ChunkSize = 3, 2, 2 }

// Open returns a System with no loops running.
func (r *Rig) Open() *app.System {
	r.t.Helper()
	sys, err := app.Open(r.t.Context(), r.Config, zaptest.NewLogger(r.t, zaptest.Level(zap.InfoLevel)))
	Must(r.t, err)
	r.t.Cleanup(sys.Close)
	_ = sys.Fanout.ClaimRedis(r.t.Context()) // some tests start with Redis down
	return sys
}

// Role is a service that a Process plays.
type Role int

// The roles, to be combined with |.
const (
	API Role = 1 << iota
	Worker
	Scheduler
	All = API | Worker | Scheduler
)

// Process stands for one running program, with connections and caches of its own.
type Process struct {
	*app.System
	URL, AdminURL string // URL is "" without the API role
	Stop          func() // graceful; also called when the test ends
	rig           *Rig
	t             testing.TB
}

// Start runs the roles as one Process.
func (r *Rig) Start(role Role) *Process {
	r.t.Helper()
	p := &Process{System: r.Open(), rig: r, t: r.t}
	roles := app.Roles{Worker: role&Worker != 0, Scheduler: role&Scheduler != 0}
	roles.Admin, p.AdminURL = r.listen()
	if role&API != 0 {
		roles.API, p.URL = r.listen()
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- p.Run(ctx, roles) }()
	p.Stop = sync.OnceFunc(func() {
		httpClient.CloseIdleConnections()
		cancel()
		if err := <-done; err != nil {
			r.t.Errorf("run: %v", err)
		}
	})
	r.t.Cleanup(p.Stop)
	return p
}

func (r *Rig) listen() (net.Listener, string) {
	listener, err := new(net.ListenConfig).Listen(r.t.Context(), "tcp", "127.0.0.1:0")
	Must(r.t, err)
	return listener, "http://" + listener.Addr().String()
}

// As is the backend's access for reading as a user.
func As(viewer string) feed.Access { return feed.As(auth.Backend{}, viewer) }
