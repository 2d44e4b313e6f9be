package cache

import (
	"context"
	"slices"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/fanline/fanline/internal/platform/batch"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store"
)

// Offer saves the load of a post that this process has just stored. It is declined if a refresh has
// got that far, for then an edit or a delete may have gone by too.
func (c *Contents) Offer(post *store.Post) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if post.Arrival > c.newest {
		c.posts.SetIfAbsent(post.ID, post)
	}
}

// Items returns, in the order given, the posts that are live. A repost is live while its original is.
func (c *Contents) Items(ctx context.Context, wanted []ids.Post) ([]store.Item, error) {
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
	items := make([]store.Item, 0, len(posts))
	for _, post := range posts {
		if post == nil {
			continue
		}
		item := store.Item{Post: post}
		if post.RepostOf != 0 {
			item.Original, originals = originals[0], originals[1:]
		}
		if post.RepostOf == 0 || item.Original != nil {
			items = append(items, item)
		}
	}
	return items, nil
}

// live returns a post, or nil, for each id.
func (c *Contents) live(ctx context.Context, wanted []ids.Post) ([]*store.Post, error) {
	posts := make([]*store.Post, len(wanted))
	var missing []ids.Post
	for i, id := range wanted {
		post, cached := c.posts.GetIfPresent(id)
		if !cached {
			missing = append(missing, id)
		}
		posts[i] = post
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
		if post != nil && (post.Gone || c.erased[post.Author] || c.erased[post.Actor]) {
			post = nil
		}
		posts[i] = post
	}
	return posts, nil
}

const loadTimeout = 5 * time.Second

type postsByID = map[ids.Post]*store.Post

// load fetches and caches posts. otter discards a load that an invalidation overtakes, so a slow
// one cannot undo a delete. Other requests may join the load, so it must outlast this one.
func (c *Contents) load(ctx context.Context, wanted []ids.Post) (postsByID, error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTimeout)
	defer cancel()
	return c.posts.BulkGet(ctx, wanted, otter.BulkLoaderFunc[ids.Post, *store.Post](c.loader.load))
}

// loader lets pages share a query for the posts that they miss.
type loader struct {
	posts  *store.Posts
	shared batch.Batcher[[]ids.Post, postsByID]
}

func newLoader(posts *store.Posts, spare int) *loader {
	l := &loader{posts: posts}
	l.shared = batch.Batcher[[]ids.Post, postsByID]{Run: l.loadEach, Timeout: loadTimeout, Max: 24, Spare: spare}
	return l
}

func (l *loader) load(ctx context.Context, wanted []ids.Post) (postsByID, error) {
	if len(wanted) > 64 { // it would hold up the pages
		return l.posts.Load(ctx, wanted)
	}
	return l.shared.Do(ctx, wanted)
}

// loadEach gives each caller only what they asked for, since otter guards only those against a delete.
func (l *loader) loadEach(ctx context.Context, asked [][]ids.Post) ([]postsByID, error) {
	all, err := l.posts.Load(ctx, slices.Concat(asked...))
	each := make([]postsByID, len(asked))
	for i, wanted := range asked {
		each[i] = make(postsByID, len(wanted))
		for _, id := range wanted {
			if post, found := all[id]; found {
				each[i][id] = post
			}
		}
	}
	return each, err
}
