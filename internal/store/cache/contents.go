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

	mu           sync.RWMutex
	newest       ids.Post           // no change to a later post has been applied
	leftPullTier map[ids.User]int64 // the change at which each author left it, or stillInPullTier
	erased       map[ids.User]bool  // since these contents were made; earlier erasures show in what is loaded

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

// RecentSets is how many authors' recent sets a process keeps.
func (o Options) RecentSets() int { return o.sixteenths(5)/(8*o.RecentCap+entryBytes) + 1 }

// mostReposts is the size of the largest repost set that is kept: half of their memory.
func (o Options) mostReposts() int { return o.sixteenths(1) / 2 / repostBytes }

func (c *Cache) newContents(ctx context.Context, newest ids.Post) (*Contents, error) {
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
		recents:      otter.Must(&otter.Options[ids.User, *recentSet]{MaximumSize: c.opts.RecentSets()}),
		leftPullTier: map[ids.User]int64{},
		erased:       map[ids.User]bool{},
		countPosts:   c.metrics.Lookups("post"),
		countRecents: c.metrics.Lookups("recent"),
	}
	moves, err := pg.Query[store.Change](ctx, c.db, "SELECT change, CASE WHEN pulled THEN $1 ELSE $2 END, author FROM tiers",
		string(store.EnteredPullTier), string(store.LeftPullTier))
	if err != nil {
		return nil, fmt.Errorf("load tiers: %w", err)
	}
	contents.applyChanges(newest, moves)
	return contents, nil
}

// apply takes in what happened up to the time when newest was the newest post, and returns the new posts' entries.
func (c *Contents) apply(newest ids.Post, changes []store.Change, posts []newPost) (arrived []store.Entry) {
	if len(changes)+len(posts) == 0 {
		return nil
	}
	c.applyChanges(newest, changes)
	for _, post := range posts {
		if set, open := c.recents.GetEntryQuietly(post.entry.Author); open {
			set.Value.add(post.entry.ID, c.opts.RecentCap)
		}
		if post.repostOf != 0 {
			c.addRepost(post.repostOf, post.entry)
		}
		arrived = append(arrived, post.entry)
	}
	return arrived
}

func (c *Contents) applyChanges(newest ids.Post, changes []store.Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.newest = newest
	for _, change := range changes {
		post, user := ids.Post(change.Subject), ids.User(change.Subject)
		switch change.Kind {
		case store.PostChanged:
			c.posts.Invalidate(post)
			c.reposts.Invalidate(post)
		case store.HistoryChanged:
			c.recents.Invalidate(user)
		case store.UserErased:
			c.erased[user] = true
		case store.EnteredPullTier:
			c.leftPullTier[user] = stillInPullTier
		case store.LeftPullTier:
			c.leftPullTier[user] = change.Seq
		}
	}
}

// bloated is called only by refresh, which is the only writer.
func (c *Contents) bloated() bool { return len(c.erased) > maxErased }

func (c *Contents) inPullTierSince(change int64, authors []ids.User) (found []ids.User) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if len(c.leftPullTier) == 0 {
		return nil
	}
	for _, author := range authors {
		if c.leftPullTier[author] > change {
			found = append(found, author)
		}
	}
	return found
}

// Erased reports whether the user was erased after something cached may have named them.
func (c *Contents) Erased(user ids.User) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.erased[user]
}
