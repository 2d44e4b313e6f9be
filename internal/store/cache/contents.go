package cache

import (
	"context"
	"fmt"
	"math"
	"sync"

	"github.com/maypok86/otter/v2"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/store"
)

// Contents is what a Cache holds. A method that takes a context loads what is missing from Postgres.
type Contents struct {
	store   *store.Posts
	loader  *loader
	opts    Options
	posts   *otter.Cache[ids.Post, *store.Post]
	reposts *otter.Cache[ids.Post, *repostSet]
	recents *otter.Cache[ids.User, *recentSet]

	mu     sync.RWMutex
	newest ids.Arrival       // no change to a later post has been applied
	erased map[ids.User]bool // since these contents were made; earlier erasures show in what is loaded

	// An author's gap is the last change before which they had posts that were pushed to nobody, or
	// else stillInPullTier. Those up to gapsFloor may be missing.
	gaps      map[ids.User]int64
	gapsFloor int64
	mostGaps  int

	countPosts, countRecents func(hits, misses int)
}

const (
	stillInPullTier = math.MaxInt64
	maxErased       = 100_000
	// entryBytes is about what a cache entry costs beyond its content.
	entryBytes = 200
)

// The memory is divided in sixteenths: ten for posts, five for recent sets and one for repost sets.
func (o Options) sixteenths(n int) int { return o.MB << 20 / 16 * n }

// RecentSets is how many full recent sets a process keeps.
func (o Options) RecentSets() int { return o.sixteenths(5)/(8*o.RecentCap+entryBytes) + 1 }

// mostReposts is the size of the largest repost set that is kept: half of their memory.
func (o Options) mostReposts() int { return o.sixteenths(1) / 2 / repostBytes }

func (c *Cache) newContents(ctx context.Context, newest ids.Arrival) (*Contents, error) {
	contents := &Contents{
		store: c.posts, loader: c.loader, opts: c.opts,
		posts: otter.Must(&otter.Options[ids.Post, *store.Post]{
			MaximumWeight: uint64(c.opts.sixteenths(10)),
			Weigher:       func(_ ids.Post, p *store.Post) uint32 { return uint32(len(p.JSON) + entryBytes) },
			Logger:        &otter.NoopLogger{},
		}),
		reposts: otter.Must(&otter.Options[ids.Post, *repostSet]{
			MaximumWeight: uint64(c.opts.sixteenths(1)),
			Weigher:       func(_ ids.Post, s *repostSet) uint32 { return uint32(s.bytes()) },
		}),
		recents: otter.Must(&otter.Options[ids.User, *recentSet]{
			MaximumWeight: uint64(c.opts.sixteenths(5)),
			Weigher:       func(_ ids.User, s *recentSet) uint32 { return uint32(s.bytes()) },
		}),
		gaps:         map[ids.User]int64{},
		erased:       map[ids.User]bool{},
		countPosts:   c.metrics.Lookups("post"),
		countRecents: c.metrics.Lookups("recent"),
	}
	moves, err := pg.Query[store.Change](ctx, c.db, "SELECT change, CASE WHEN pulled THEN $1 ELSE $2 END, author FROM tiers",
		string(store.EnteredPullTier), string(store.LeftPullTier))
	if err != nil {
		return nil, fmt.Errorf("load tiers: %w", err)
	}
	backfills, err := c.posts.Backfills(ctx, 0, c.opts.Backfills+1)
	if err != nil {
		return nil, err
	}
	contents.applyChanges(newest, changes{log: moves, backfills: backfills})
	contents.mostGaps = len(contents.gaps) + 2*c.opts.Backfills
	return contents, nil
}

// apply takes in what has happened since the last snapshot.
func (c *Contents) apply(found news, since changes) {
	if len(since.log)+len(found.posts) == 0 {
		return
	}
	c.applyChanges(found.position.newest, since)
	for _, post := range found.posts {
		c.addRecent(post.Author, post.ID)
		if post.RepostOf != 0 {
			c.addRepost(post.RepostOf, store.Entry{ID: post.ID, Author: post.Author})
		}
	}
}

func (c *Contents) applyChanges(newest ids.Arrival, since changes) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.newest = newest
	for _, change := range since.log {
		post, user := ids.Post(change.Subject), ids.User(change.Subject)
		switch change.Kind {
		case store.PostChanged:
			c.posts.Invalidate(post)
			c.reposts.Invalidate(post)
		case store.UserErased:
			c.erased[user] = true
		case store.EnteredPullTier:
			c.gaps[user] = stillInPullTier
		case store.LeftPullTier:
			c.gaps[user] = change.Seq
		}
	}
	for _, backfill := range since.backfills {
		c.gaps[backfill.Author] = max(c.gaps[backfill.Author], backfill.Change)
		c.recents.Invalidate(backfill.Author)
	}
	if n := len(since.backfills); n > c.opts.Backfills { // the list was cut short
		c.gapsFloor = max(c.gapsFloor, since.backfills[n-1].Change)
		c.recents.InvalidateAll()
	}
	if len(since.backfills) > 0 {
		c.reposts.InvalidateAll()
	}
}

// bloated is called only by refresh, which is the only writer.
func (c *Contents) bloated() bool { return len(c.erased) > maxErased || len(c.gaps) > c.mostGaps }

func (c *Contents) knowsGapsSince(change int64) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return change >= c.gapsFloor
}

func (c *Contents) gapsSince(change int64, authors []ids.User) (pulled, past []ids.User) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if len(c.gaps) == 0 {
		return nil, nil
	}
	for _, author := range authors {
		switch gap := c.gaps[author]; {
		case gap == stillInPullTier:
			pulled = append(pulled, author)
		case gap > change:
			past = append(past, author)
		}
	}
	return pulled, past
}

// Erased reports whether the user was erased after something cached may have named them.
func (c *Contents) Erased(user ids.User) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.erased[user]
}
