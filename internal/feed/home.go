package feed

import (
	"context"
	"slices"
	"time"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store"
)

// postsAtOnce bounds the posts that a read loads only to judge them, and so its memory.
const postsAtOnce = 256

// Query asks for a page of a home feed.
type Query struct {
	Cursor string
	Limit  int
	Touch  bool // count as activity
	Strong bool // read ids from Postgres alone
	Top    bool // rank by score
}

// Page is part of a list of posts. Next is "" at the end.
type Page struct {
	Items []store.Item
	Next  string
	Sync  string
}

// Home returns a page of the viewer's feed. Every page of one walk has the first page's sync cursor.
func (s *Service) Home(ctx context.Context, access Access, q Query) (page Page, err error) {
	start := time.Now()
	at := homeCursor{before: ids.MaxPost}
	if q.Cursor != "" {
		if at, err = parseHomeCursor(q.Cursor, q.Top); err != nil {
			return Page{}, err
		}
	}
	r, err := s.Begin(ctx, access, Mode{Touch: q.Touch, Strong: q.Strong})
	if err != nil {
		return Page{}, err
	}
	if err := r.useCaches(ctx); err != nil {
		return Page{}, err
	}
	if q.Cursor == "" {
		at.sync = r.Present()
	}

	if q.Top {
		page.Items, at, err = r.topPage(ctx, at, q.Limit)
	} else {
		page.Items, at.before, err = r.page(ctx, at.before, q.Limit, r.InFeed)
	}
	if err != nil {
		return Page{}, err
	}
	page.Sync = at.sync.String()
	if at.before != 0 || at.left != nil {
		page.Next = at.String()
	}
	s.deps.Metrics.ReadSeconds.WithLabelValues(followingBucket(r.Snapshot.Reader.Following)).Observe(time.Since(start).Seconds())
	return page, nil
}

// page returns up to limit items from below before, and the id below which the next page goes on,
// or 0 at the end.
func (r *Reading) page(ctx context.Context, before ids.Post, limit int, show filter) (items []store.Item, next ids.Post, err error) {
	for hidden := 0; hidden < r.service.opts.HiddenPerPage; {
		// One extra shows whether there is a next page. The more are hidden, the more are asked for.
		n := max(limit+1-len(items), min(hidden, 1000))
		candidates, err := r.candidates(ctx, 0, before, n)
		if err != nil {
			return nil, 0, err
		}
		for some := range slices.Chunk(candidates, postsAtOnce) {
			shown, err := show(ctx, some)
			if err != nil {
				return nil, 0, err
			}
			hidden += len(some) - len(shown)
			if items == nil {
				items = shown // the usual case, which needs no copy
			} else {
				items = append(items, shown...)
			}
			if len(items) > limit {
				return items[:limit], items[limit-1].ID, nil
			}
		}
		if len(candidates) < n {
			return items, 0, nil
		}
		before = candidates[n-1]
	}
	return items, before, nil
}

func followingBucket(following int) string {
	switch {
	case following < 100:
		return "0-99"
	case following < 1000:
		return "100-999"
	case following < 10_000:
		return "1000-9999"
	}
	return "10000+"
}
