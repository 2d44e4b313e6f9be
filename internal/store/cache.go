package store

import (
	"context"
	"fmt"
	"math"
	"sync"

	"github.com/maypok86/otter/v2"

	"github.com/fanline/fanline/internal/config"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/metrics"
	"github.com/fanline/fanline/internal/pg"
)

// Cache is a process's memory of posts, recent sets, tiers and erasures. Its Mirror changes it;
// what it lacks, it loads from Postgres. otter discards a load that an invalidation overtakes,
// so a slow load cannot undo a delete.
type Cache struct {
	db      *Posts
	posts   *otter.Cache[ids.Post, *Post]
	reposts *otter.Cache[ids.Post, *repostSet]
	recents *otter.Cache[ids.User, *recentSet]

	mu          sync.RWMutex
	newest      ids.Post           // no change to a later post has been applied
	pulledUntil map[ids.User]int64 // the change that demoted each author, or stillPulled
	erased      map[ids.User]bool  // since this Cache was made; earlier erasures show in what it loads

	countPosts, countRecents func(hits, misses int)
}

const (
	stillPulled = math.MaxInt64
	maxErased   = 100_000
	// entryBytes is about what an entry costs beyond its content.
	entryBytes = 200
)

// RecentSets is how many authors' recent sets a process keeps.
func RecentSets(cfg config.Config) int {
	return cfg.CacheMB<<20/16*5/(8*cfg.AuthorRecentCap+entryBytes) + 1
}

func newCache(ctx context.Context, db *Posts, newest ids.Post, m *metrics.Set) (*Cache, error) {
	budget := db.cfg.CacheMB << 20
	c := &Cache{
		db: db,
		posts: otter.Must(&otter.Options[ids.Post, *Post]{
			MaximumWeight: uint64(budget / 8 * 5),
			Weigher:       func(_ ids.Post, p *Post) uint32 { return uint32(len(p.JSON) + entryBytes) },
			Logger:        &otter.NoopLogger{},
		}),
		reposts: otter.Must(&otter.Options[ids.Post, *repostSet]{
			MaximumWeight: uint64(repostBudget(db.cfg)),
			Weigher:       func(_ ids.Post, s *repostSet) uint32 { return uint32(s.bytes()) },
			Logger:        &otter.NoopLogger{},
		}),
		recents:      otter.Must(&otter.Options[ids.User, *recentSet]{MaximumSize: RecentSets(db.cfg)}),
		pulledUntil:  map[ids.User]int64{},
		erased:       map[ids.User]bool{},
		countPosts:   m.Lookups("post"),
		countRecents: m.Lookups("recent"),
	}
	tiers, err := pg.Query[change](ctx, db.db, "SELECT change, CASE WHEN pulled THEN 'pull' ELSE 'push' END, author FROM tiers")
	if err != nil {
		return nil, fmt.Errorf("load tiers: %w", err)
	}
	c.apply(newest, tiers)
	return c, nil
}

// apply takes in the changes made up to the time when newest was the newest post.
func (c *Cache) apply(newest ids.Post, changes []change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.newest = newest
	for _, ch := range changes {
		switch user := ids.User(ch.Subject); ch.Kind {
		case "post":
			c.posts.Invalidate(ids.Post(ch.Subject))
			c.reposts.Invalidate(ids.Post(ch.Subject))
		case "history":
			c.recents.Invalidate(user)
		case "erase":
			c.erased[user] = true
		case "pull":
			c.pulledUntil[user] = stillPulled
		case "push":
			c.pulledUntil[user] = ch.Seq
		}
	}
}

// Offer saves the load of a post that this process has just stored. It is declined if the Mirror
// has got that far, for then an edit or a delete may have gone by too.
func (c *Cache) Offer(post *Post) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if post.ID > c.newest {
		c.posts.SetIfAbsent(post.ID, post)
	}
}

func (c *Cache) add(post Entry, original ids.Post) {
	if set, ok := c.recents.GetEntryQuietly(post.Author); ok {
		set.Value.add(post.ID, c.db.cfg.AuthorRecentCap)
	}
	if original != 0 {
		c.addRepost(original, post)
	}
}

// bloated is called only by the Mirror, which is the only writer.
func (c *Cache) bloated() bool { return len(c.erased) > maxErased }

// PulledSince returns those of the ascending authors who have been in the pull tier at any time
// after the given change. A timeline built then may lack their posts.
func (c *Cache) PulledSince(authors []ids.User, change int64) []ids.User {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var pulled []ids.User
	if len(c.pulledUntil) > 0 {
		for _, author := range authors {
			if c.pulledUntil[author] > change {
				pulled = append(pulled, author)
			}
		}
	}
	return pulled
}

// Erased reports whether the user was erased after something cached may have named them.
func (c *Cache) Erased(user ids.User) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.erased[user]
}

// Items returns, in the order given, the posts that are live. A repost is live while its original is.
func (c *Cache) Items(ctx context.Context, wanted []ids.Post) ([]Item, error) {
	posts, err := c.live(ctx, wanted)
	if err != nil {
		return nil, err
	}
	var originalIDs []ids.Post
	for _, post := range posts {
		if post != nil && post.RepostOf != 0 {
			originalIDs = append(originalIDs, post.RepostOf)
		}
	}
	originals, err := c.live(ctx, originalIDs)
	if err != nil {
		return nil, err
	}
	items := make([]Item, 0, len(posts))
	for _, post := range posts {
		item := Item{Post: post}
		if post != nil && post.RepostOf != 0 {
			item.Original, originals = originals[0], originals[1:]
		}
		if post != nil && (post.RepostOf == 0 || item.Original != nil) {
			items = append(items, item)
		}
	}
	return items, nil
}

// live returns a post, or nil, for each id.
func (c *Cache) live(ctx context.Context, wanted []ids.Post) ([]*Post, error) {
	posts := make([]*Post, len(wanted))
	var missing []ids.Post
	for i, id := range wanted {
		if posts[i], _ = c.posts.GetIfPresent(id); posts[i] == nil {
			missing = append(missing, id)
		}
	}
	c.countPosts(len(wanted)-len(missing), len(missing))
	loaded, err := c.load(ctx, missing)
	if err != nil {
		return nil, err
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	for i, post := range posts {
		if post == nil {
			post = loaded[wanted[i]]
		}
		if post != nil && (post.gone || c.erased[post.Author] || c.erased[post.Actor]) {
			post = nil
		}
		posts[i] = post
	}
	return posts, nil
}

// load gets posts by way of the cache. Other requests may join the load, so it must outlast this one.
func (c *Cache) load(ctx context.Context, wanted []ids.Post) (map[ids.Post]*Post, error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
	defer cancel()
	return c.posts.BulkGet(ctx, wanted, otter.BulkLoaderFunc[ids.Post, *Post](c.db.loadShared))
}
