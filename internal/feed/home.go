package feed

import (
	"context"
	"slices"
	"time"

	"github.com/fanline/fanline/internal/cursor"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/store"
)

const (
	// maxHidden is how many hidden candidates a page passes over before it is cut short.
	maxHidden = 10_000
	// postsAtOnce bounds the posts that a read loads only to judge them, and so its memory.
	postsAtOnce = 256
)

// Query asks for a page of a home feed.
type Query struct {
	Reader string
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

// Home returns a page of a reader's feed. Every page of one walk has the first page's sync cursor.
func (s *Service) Home(ctx context.Context, q Query) (Page, error) {
	start := time.Now()
	kind, most := cursor.Page, syncValues+1
	if q.Top {
		kind, most = cursor.Top, syncValues+1+topCandidates
	}
	var position []int64
	if q.Cursor != "" {
		var err error
		if position, err = cursor.Decode(kind, "cursor", q.Cursor, syncValues+1, most); err != nil {
			return Page{}, err
		}
	}
	r, err := s.begin(ctx, q.Reader, q.Touch, !q.Strong)
	if err != nil {
		return Page{}, err
	}
	if err := r.addRuns(ctx); err != nil {
		return Page{}, err
	}
	var sync []int64
	if position == nil {
		point, err := r.sync(ctx)
		if err != nil {
			return Page{}, err
		}
		sync = point.values()
	} else {
		sync, position = position[:syncValues:syncValues], position[syncValues:]
		// The first page may have promised, from Postgres, posts that are still not delivered.
		if promised := min(ids.Post(sync[0]), r.Newest); promised > r.Settled {
			r.floor = max(r.floor, promised)
		}
	}

	page := Page{Sync: cursor.Encode(cursor.Sync, sync...)}
	if q.Top {
		page.Items, position, err = r.top(ctx, position, q.Limit)
	} else {
		page.Items, position, err = r.page(ctx, position, q.Limit, r.atHome)
	}
	if position != nil {
		page.Next = cursor.Encode(kind, append(sync, position...)...)
	}
	s.metrics.ReadSeconds.WithLabelValues(followingBucket(r.Reader.Following)).Observe(time.Since(start).Seconds())
	return page, err
}

// page returns up to limit items from a position, nil being the start, and the position after
// them, nil being the end.
func (r *reading) page(ctx context.Context, position []int64, limit int, show filter) (items []store.Item, next []int64, err error) {
	before := ids.MaxPost
	if position != nil {
		before = ids.Post(position[0])
	}
	for hidden := 0; hidden < maxHidden; {
		// One extra shows whether there is a next page. The more are hidden, the more are asked for.
		n := max(limit+1-len(items), min(hidden, 1000))
		candidates, err := r.between(ctx, 0, before, n)
		if err != nil {
			return nil, nil, err
		}
		had := len(items)
		for some := range slices.Chunk(candidates, postsAtOnce) {
			shown, err := show(ctx, some)
			if err != nil {
				return nil, nil, err
			}
			if items == nil {
				items = shown
			} else {
				items = append(items, shown...)
			}
			if len(items) > limit {
				return items[:limit], []int64{int64(items[limit-1].ID)}, nil
			}
		}
		if len(candidates) < n {
			return items, nil, nil
		}
		before, hidden = candidates[n-1], hidden+n-(len(items)-had)
	}
	return items, []int64{int64(before)}, nil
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
