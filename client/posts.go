package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"iter"
	"net/http"
	"slices"
	"strings"
	"time"
)

// PostID is the id that Fanline gave a post.
type PostID string

// Draft is a post to publish. It needs an Author, and one of Body, Data and RepostOf.
type Draft struct {
	Author string          `json:"author"`
	Body   string          `json:"body,omitzero"`
	Data   json.RawMessage `json:"data,omitzero"` // any JSON object
	// ExternalID is the app's own id, which makes publishing twice harmless. If it is empty the
	// client makes one up, which covers its own retries but not a second call.
	ExternalID string    `json:"external_id,omitzero"`
	CreatedAt  time.Time `json:"created_at,omitzero"` // only for backdating
	Actor      string    `json:"actor,omitzero"`      // the person behind a project's or a topic's post
	ReplyTo    PostID    `json:"reply_to,omitzero"`
	RepostOf   PostID    `json:"repost_of,omitzero"`
	Score      *float64  `json:"score,omitzero"`
}

// Post is a published post.
type Post struct {
	ID PostID `json:"id"`
	Draft
	EditedAt time.Time `json:"edited_at,omitzero"`
	Original *Post     `json:"original,omitzero"` // what a repost repeats
}

// ready makes the draft safe to send more than once.
func (d *Draft) ready() error {
	if d.ExternalID == "" {
		d.ExternalID = rand.Text()
	}
	return checkText(d.Author, d.Body, d.ExternalID, d.Actor)
}

// Publish stores a post, or returns the one already stored under its external id.
func (c *Client) Publish(ctx context.Context, draft Draft) (Post, error) {
	if err := draft.ready(); err != nil {
		return Post{}, err
	}
	return submit[Post](ctx, c, to(http.MethodPost, "posts"), draft)
}

// PublishAll stores up to 1,000 posts, all or none, and returns them in the same order.
func (c *Client) PublishAll(ctx context.Context, drafts []Draft) ([]Post, error) {
	drafts = slices.Clone(drafts)
	for i := range drafts {
		if err := drafts[i].ready(); err != nil {
			return nil, err
		}
	}
	page, err := submit[Page[Post]](ctx, c, to(http.MethodPost, "posts", "batch"), map[string][]Draft{"posts": drafts})
	return page.Items, err
}

// PostRef addresses a post. It is a [PostID] or an [External].
type PostRef interface{ path() []string }

// External addresses a post by its author and the app's own id for it.
type External struct{ Author, ID string }

func (id PostID) path() []string  { return []string{"posts", string(id)} }
func (e External) path() []string { return []string{"users", e.Author, "posts", e.ID} }

// Post returns a live post, or [ErrNotFound].
func (c *Client) Post(ctx context.Context, ref PostRef) (Post, error) {
	return call[Post](ctx, c, to(http.MethodGet, ref.path()...))
}

// PostFor is Post as a viewer sees it: one that their mutes and blocks hide is [ErrNotFound] too.
func (c *Client) PostFor(ctx context.Context, viewer string, ref PostRef) (Post, error) {
	r := to(http.MethodGet, ref.path()...)
	r.query.Set("viewer", viewer)
	return call[Post](ctx, c, r)
}

// Edit replaces those parts of a post that are not nil. Data of null removes the data.
type Edit struct {
	Body *string         `json:"body,omitzero"`
	Data json.RawMessage `json:"data,omitzero"`
}

// EditPost changes a post and returns it.
func (c *Client) EditPost(ctx context.Context, ref PostRef, edit Edit) (Post, error) {
	if edit.Body != nil {
		if err := checkText(*edit.Body); err != nil {
			return Post{}, err
		}
	}
	return submit[Post](ctx, c, to(http.MethodPatch, ref.path()...), edit)
}

// DeletePost removes a post, and its reposts, from every feed.
func (c *Client) DeletePost(ctx context.Context, ref PostRef) error {
	_, _, err := c.send(ctx, to(http.MethodDelete, ref.path()...))
	return err
}

// Visible returns those of up to 1,000 posts that are live and not hidden from viewer, who may be "".
func (c *Client) Visible(ctx context.Context, viewer string, ids ...PostID) ([]Post, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = string(id)
	}
	page, err := call[Page[Post]](ctx, c, to(http.MethodGet, "posts").with("ids", strings.Join(texts, ",")).with("viewer", viewer))
	return page.Items, err
}

// Score is a post's weight in the ranked order.
type Score struct {
	ID    PostID  `json:"id"`
	Score float64 `json:"score"`
}

// SetScores sets up to 1,000 scores, all or none.
func (c *Client) SetScores(ctx context.Context, scores []Score) error {
	_, err := submit[struct{}](ctx, c, to(http.MethodPost, "scores"), map[string][]Score{"scores": scores})
	return err
}

// PostsPage returns a page of an author's posts, less those hidden from viewer, who may be "".
func (c *Client) PostsPage(ctx context.Context, author, viewer string, q PageQuery) (Page[Post], error) {
	return call[Page[Post]](ctx, c, to(http.MethodGet, "users", author, "posts").with("viewer", viewer).page(q))
}

// Posts yields all that [Client.PostsPage] pages through, newest first.
func (c *Client) Posts(ctx context.Context, author, viewer string) iter.Seq2[Post, error] {
	return walk(PageQuery{}, func(q PageQuery) (Page[Post], error) { return c.PostsPage(ctx, author, viewer, q) })
}
