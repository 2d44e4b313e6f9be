package client

import (
	"context"
	"errors"
	"iter"
	"net/http"
)

// Relation is one of a user's lists of other users.
type Relation string

// The relations. Followers can only be listed.
const (
	Following Relation = "following"
	Followers Relation = "followers"
	Mutes     Relation = "mutes"
	Blocks    Relation = "blocks"
)

// Add has user follow, mute or block other. A follow across a block is [ErrConflict].
func (c *Client) Add(ctx context.Context, user string, rel Relation, other string) error {
	_, _, err := c.send(ctx, to(http.MethodPut, "users", user, string(rel), other))
	return err
}

// Remove undoes [Client.Add].
func (c *Client) Remove(ctx context.Context, user string, rel Relation, other string) error {
	_, _, err := c.send(ctx, to(http.MethodDelete, "users", user, string(rel), other))
	return err
}

// Has reports whether user follows, mutes or blocks other.
func (c *Client) Has(ctx context.Context, user string, rel Relation, other string) (bool, error) {
	if rel == Followers { // there is no such route, and its 404 would pass for a no
		user, rel, other = other, Following, user
	}
	_, _, err := c.send(ctx, to(http.MethodGet, "users", user, string(rel), other))
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Follow says that Follower reads Author.
type Follow struct {
	Follower string `json:"follower"`
	Author   string `json:"author"`
}

// AddFollows adds up to 1,000 follows, all or none.
func (c *Client) AddFollows(ctx context.Context, follows []Follow) error {
	for _, f := range follows {
		if err := checkText(f.Follower, f.Author); err != nil {
			return err
		}
	}
	_, err := submit[struct{}](ctx, c, to(http.MethodPost, "follows"), map[string][]Follow{"follows": follows})
	return err
}

// ListPage returns a page of the ids in one of a user's lists.
func (c *Client) ListPage(ctx context.Context, user string, rel Relation, q PageQuery) (Page[string], error) {
	users, err := call[Page[User]](ctx, c, to(http.MethodGet, "users", user, string(rel)).page(q))
	page := Page[string]{NextCursor: users.NextCursor}
	for _, u := range users.Items {
		page.Items = append(page.Items, u.ID)
	}
	return page, err
}

// List yields every id in one of a user's lists.
func (c *Client) List(ctx context.Context, user string, rel Relation) iter.Seq2[string, error] {
	return walk(PageQuery{}, func(q PageQuery) (Page[string], error) { return c.ListPage(ctx, user, rel, q) })
}

// User is a user's summary.
type User struct {
	ID        string `json:"id"`
	Followers int64  `json:"followers"`
	Following int64  `json:"following"`
	Tier      string `json:"tier"` // push or pull
	Active    bool   `json:"active"`
}

// User returns a user, or [ErrNotFound] if nothing has named them yet.
func (c *Client) User(ctx context.Context, id string) (User, error) {
	return call[User](ctx, c, to(http.MethodGet, "users", id))
}

// Export is all that is stored about a user.
type Export struct {
	User      User     `json:"user"`
	Marker    string   `json:"marker"`
	Following []string `json:"following"`
	Followers []string `json:"followers"`
	Mutes     []string `json:"mutes"`
	Blocks    []string `json:"blocks"`
	Posts     []Post   `json:"posts"` // as author or actor
}

// Export returns all that is stored about a user, in memory at once.
func (c *Client) Export(ctx context.Context, user string) (Export, error) {
	return call[Export](ctx, c, to(http.MethodGet, "users", user, "export"))
}

// Erase hides a user at once, and reports whether their data is purged too. If not, the purge
// goes on by itself.
func (c *Client) Erase(ctx context.Context, user string) (purged bool, err error) {
	status, _, err := c.send(ctx, to(http.MethodDelete, "users", user))
	return err == nil && status == http.StatusNoContent, err
}

// Status is what the system still owes.
type Status struct {
	PendingPosts    int64     `json:"pending_posts"` // 0 only when every accepted post is delivered
	OldestPendingMS int64     `json:"oldest_pending_ms"`
	PendingErasures int64     `json:"pending_erasures"`
	Queues          []Queue   `json:"queues"`
	RedisUp         bool      `json:"redis_up"`
	RedisError      string    `json:"redis_error"` // why Redis is not in use
	Standbys        []Standby `json:"standbys"`
	Version         string    `json:"version"`
}

// Standby is a Postgres standby, as the answering process last found it.
type Standby struct {
	Address  string `json:"address"`
	Usable   bool   `json:"usable"`
	Error    string `json:"error"`     // why it is passed over
	LagBytes *int64 `json:"lag_bytes"` // nil if unknown
}

// Queue is the backlog of one fan-out queue.
type Queue struct {
	Name            string `json:"queue"`
	PendingPosts    int64  `json:"pending_posts"`
	OldestPendingMS int64  `json:"oldest_pending_ms"`
	OpenChunks      int64  `json:"open_chunks"`
	FailingChunks   int64  `json:"failing_chunks"`
}

// Status returns the backlog of the whole system.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, to(http.MethodGet, "status"))
}
