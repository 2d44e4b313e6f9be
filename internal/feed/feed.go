// Package feed is one read: of a home feed, of an author's posts, or of posts by id.
//
// A read takes a cache.Snapshot (reading.go), gathers candidate ids from the timeline, recent sets
// and Postgres (candidates.go), and passes them through one set of rules (rules.go). A timeline
// that it finds cold or out of date is put right afterwards (refill.go, build.go).
package feed

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/singleflight"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/auth"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/metrics"
	"github.com/fanline/fanline/internal/platform/share"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/store/cache"
	"github.com/fanline/fanline/internal/store/timeline"
)

// Access says who asks for a read, and whose eyes it is for. Every read takes one.
type Access struct {
	principal auth.Principal
	viewer    string
}

// Nobody is the viewer of a read that is for no user, to which no mute or block applies.
const Nobody = ""

// As returns the Access of a principal who reads for the viewer. A feed's viewer is its owner.
func As(principal auth.Principal, viewer string) Access { return Access{principal, viewer} }

// Principal returns who asks.
func (a Access) Principal() auth.Principal { return a.principal }

// Viewer returns the id of the user whom the read is for, or Nobody.
func (a Access) Viewer() string { return a.viewer }

// Options are a Service's settings.
type Options struct {
	TimelineCap   int
	PostgresReads int // feed queries in Postgres at once
	QuickReturn   int // follows up to which an inactive reader's first read waits for pushes to resume
	HiddenPerPage int // hidden candidates that a page passes over before it is cut short
}

// Deps is what a Service reads from.
type Deps struct {
	Graph     *graph.Graph
	Posts     *store.Posts
	Cache     *cache.Cache
	Timelines *timeline.Store
	OnRead    func(reader ids.User) // hears of each read that uses the caches
	Metrics   *metrics.Set
	Log       *zap.Logger
}

// Service does reads.
type Service struct {
	deps Deps
	opts Options

	slots          *share.Pool
	refills        *refills
	touches        singleflight.Group
	touchFailed    atomic.Pointer[time.Time]
	countTimelines func(hits, misses int)
}

// New returns a Service.
func New(deps Deps, opts Options) *Service {
	// Each holder gets an eighth of the gate, since one query can keep a core of Postgres busy.
	slots := share.NewPool(
		share.Limit{
			Most: int64(max(opts.PostgresReads/8, 1)), Wait: 2 * time.Second,
			Refusal: "too many of this user's reads are waiting for Postgres; send fewer at once",
		},
		share.Limit{
			Most: int64(opts.PostgresReads), Wait: time.Second,
			Refusal: "too many feeds are being read from Postgres; try again shortly",
		})
	return &Service{deps: deps, opts: opts, slots: slots, refills: newRefills(), countTimelines: deps.Metrics.Lookups("timeline")}
}

// gate bounds the feed queries in Postgres, so that losing Redis cannot take Postgres down too,
// and one user's queries cannot keep out the others'. A query must not pass the gate again.
func (s *Service) gate(ctx context.Context, query func() error) error {
	slot, err := s.slots.Take(ctx, share.HolderOf(ctx), 1)
	if err != nil {
		return err
	}
	defer slot.Release()
	return query()
}
