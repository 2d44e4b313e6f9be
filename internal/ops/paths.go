package ops

import (
	"context"
	"fmt"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// path is what Postgres says of one post's way to one feed.
type path struct {
	Post    ids.Post
	Author  string
	Deleted bool
	Erased  bool // its author or actor
	Pulled  bool // the author is in the pull tier
	Push    bool // the feed follows the author, and is pushed their posts
	Owed    bool // fan-out has yet to pass the feed
}

// paths returns, from one statement, the path of each of the posts that was ever stored.
func (o *Ops) paths(ctx context.Context, feed ids.Feed, posts ...ids.Post) ([]path, error) {
	// The conditions that are always true let the outbox and chunks be read through an index.
	paths, err := pg.Query[path](ctx, o.DB, `
		SELECT id, coalesce(author_name, ''), deleted, gone AND NOT deleted,
			EXISTS (SELECT FROM tiers WHERE author = p.author AND pulled),
			EXISTS (SELECT FROM follows WHERE follower = $1 AND author = p.author AND push),
			EXISTS (SELECT FROM outbox WHERE large IN (false, true) AND author = p.author AND post = p.id AND after < $1)
				OR id = ANY (ARRAY(SELECT unnest(posts) FROM chunks WHERE since > 0 AND after < $1 AND through >= $1))
		FROM named_posts p WHERE id = ANY($2)`, feed, ids.Ints(posts))
	if err != nil {
		return nil, fmt.Errorf("trace posts to a feed: %w", err)
	}
	return paths, nil
}
