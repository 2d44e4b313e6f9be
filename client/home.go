package client

import (
	"context"
	"iter"
	"net/http"
)

// HomeQuery says how to read a home feed. Its zero value is the newest posts.
type HomeQuery struct {
	Cursor  string // the NextCursor of the page before
	Limit   int    // of a page; at most 200
	Top     bool   // rank the newest 500 by score and age
	Strong  bool   // read from Postgres alone; the page is the same, at more cost
	NoTouch bool   // do not count the read as the reader's activity
}

// HomePage returns a page of a reader's feed.
func (c *Client) HomePage(ctx context.Context, reader string, q HomeQuery) (Page[Post], error) {
	r := to(http.MethodGet, "users", reader, "home").page(PageQuery{q.Cursor, q.Limit})
	if q.Top {
		r = r.with("order", "top")
	}
	if q.Strong {
		r = r.with("consistency", "strong")
	}
	if q.NoTouch {
		r = r.with("touch", "false")
	}
	return call[Page[Post]](ctx, c, r)
}

// Home yields a reader's feed to its end.
func (c *Client) Home(ctx context.Context, reader string, q HomeQuery) iter.Seq2[Post, error] {
	return walk(PageQuery{q.Cursor, q.Limit}, func(at PageQuery) (Page[Post], error) {
		next := q
		next.Cursor, next.Limit = at.Cursor, at.Limit
		return c.HomePage(ctx, reader, next)
	})
}

// Updates is what a feed has gained since a sync cursor.
type Updates struct {
	Items      []Post `json:"items"` // newest first; some may have been seen before
	SyncCursor string `json:"sync_cursor"`
	More       bool   `json:"more"`  // still newer posts wait: ask again now
	Reset      bool   `json:"reset"` // reload the feed
}

// Updates returns the oldest posts that a sync cursor has not seen: limit of them, or 50 if it is 0.
func (c *Client) Updates(ctx context.Context, reader, since string, limit int) (Updates, error) {
	return call[Updates](ctx, c, to(http.MethodGet, "users", reader, "home", "updates").with("since", since).limit(limit))
}

// Unread is a count of new posts.
type Unread struct {
	Count  int  `json:"count"`  // at most 100
	Capped bool `json:"capped"` // there may be more
}

// Unread counts the posts since a sync cursor or, given "", the reader's marker.
// The reader's own posts and actions do not count.
func (c *Client) Unread(ctx context.Context, reader, since string) (Unread, error) {
	return call[Unread](ctx, c, to(http.MethodGet, "users", reader, "home", "unread").with("since", since))
}

type marker struct {
	SyncCursor string `json:"sync_cursor"`
}

// Marker returns the sync cursor that the reader has read up to, or "" if none was set.
func (c *Client) Marker(ctx context.Context, reader string) (string, error) {
	m, err := call[marker](ctx, c, to(http.MethodGet, "users", reader, "home", "marker"))
	return m.SyncCursor, err
}

// SetMarker moves the marker, but never back, and returns where it then stands.
func (c *Client) SetMarker(ctx context.Context, reader, syncCursor string) (string, error) {
	m, err := submit[marker](ctx, c, to(http.MethodPut, "users", reader, "home", "marker"), marker{syncCursor})
	return m.SyncCursor, err
}
