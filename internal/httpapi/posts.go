package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/share"
	"github.com/fanline/fanline/internal/store"
)

func (s *server) postRoutes() {
	route(s, creating[post](s, op(http.MethodPost, "/v1/posts", "create-post", "Publish a post")), s.createPost)
	route(s, batched(creating[postList](s, op(http.MethodPost, "/v1/posts/batch", "create-posts", "Publish posts, all or none"))), s.createPosts)
	route(s, answering[postList](s, op(http.MethodGet, "/v1/posts", "get-posts", "Get those of the given posts that are still visible")), s.getPosts)
	route(s, batched(op(http.MethodPost, "/v1/scores", "set-scores", "Set scores, all or none")), s.setScores)
	route(s, answering[postPage](s, op(http.MethodGet, "/v1/users/{user}/posts", "list-user-posts", "List an author's posts, newest first")), s.listPosts)
	s.onePostRoutes()
}

func batched(o huma.Operation) huma.Operation {
	o.MaxBodyBytes, o.BodyReadTimeout = maxBatchBytes, batchTimeout
	return o
}

type newPost struct {
	Author     string         `json:"author"`
	Body       string         `json:"body,omitzero"`
	Data       jsontext.Value `json:"data,omitzero" doc:"Any JSON object"`
	ExternalID *string        `json:"external_id,omitzero" doc:"The app's own id; repeating it is harmless"`
	CreatedAt  *time.Time     `json:"created_at,omitzero" doc:"Only for backdating. Updates and streams still announce the post when it is accepted."`
	Actor      *string        `json:"actor,omitzero" doc:"The person behind a post whose author is a project or a topic"`
	ReplyTo    *string        `json:"reply_to,omitzero"`
	RepostOf   *string        `json:"repost_of,omitzero"`
	Score      *float64       `json:"score,omitzero"`
}

// draft refuses a field that is present but empty, which a Draft could not tell from an absent one.
func (p *newPost) draft() (store.Draft, error) {
	d := store.Draft{Author: p.Author, Body: p.Body, Data: p.Data, Score: p.Score}
	var errs [4]error
	if p.ExternalID != nil {
		d.ExternalID, errs[0] = *p.ExternalID, ids.CheckName("external_id", *p.ExternalID)
	}
	if p.Actor != nil {
		d.Actor, errs[1] = *p.Actor, ids.CheckName("actor", *p.Actor)
	}
	if p.ReplyTo != nil {
		d.ReplyTo, errs[2] = ids.ParsePost("reply_to", *p.ReplyTo)
	}
	if p.RepostOf != nil {
		d.RepostOf, errs[3] = ids.ParsePost("repost_of", *p.RepostOf)
	}
	if p.CreatedAt != nil {
		d.CreatedAt = cmp.Or(p.CreatedAt.UTC(), time.Unix(0, 0))
	}
	return d, cmp.Or(errs[:]...)
}

func (s *server) createPost(ctx context.Context, in *struct {
	Key  string `header:"Idempotency-Key" doc:"Another way to give the external_id, quoted or bare"`
	Body newPost
},
) (*huma.StreamResponse, error) {
	underWay, err := s.limits.posts.Take(ctx, share.Holder{Kind: share.User, Name: in.Body.Author}, 1)
	if err != nil {
		return nil, err
	}
	defer underWay.Release()
	if in.Key != "" {
		if err := s.applyKey(ctx, in.Key, &in.Body); err != nil {
			return nil, err
		}
	}
	status, items, err := s.publish(ctx, in.Body)
	if err != nil {
		return nil, err
	}
	return confirm(status, onePost(items[0])), nil
}

type postList struct {
	Items []post `json:"items" nullable:"false"`
}

type newPosts struct {
	Posts batchOf[newPost] `json:"posts" maxItems:"1000" nullable:"false"`
}

func (s *server) createPosts(ctx context.Context, in *struct{ Body newPosts }) (*huma.StreamResponse, error) {
	if len(in.Body.Posts) == 0 {
		return nil, emptyBatch("posts")
	}
	status, items, err := s.publish(ctx, in.Body.Posts...)
	return confirm(status, listOf(items, "")), inBatch("posts", err)
}

func emptyBatch(list string) error {
	return fault.New(fault.Invalid, list, "must have 1 to %d items", maxBatch)
}

// publish stores posts and returns them, with 201 if any was new.
func (s *server) publish(ctx context.Context, posts ...newPost) (status int, items []store.Item, err error) {
	drafts := make([]store.Draft, len(posts))
	for i := range posts {
		if drafts[i], err = posts[i].draft(); err != nil {
			return 0, nil, fault.At(i, err)
		}
	}
	published, err := s.Publish.Create(ctx, drafts...)
	status = http.StatusOK
	for _, post := range published {
		items = append(items, post.Item)
		if post.Receipt.Created {
			status = http.StatusCreated
			s.logFor(ctx).Debug("published", zap.Stringer("post_id", post.Receipt.ID))
		}
	}
	return status, items, err
}

// ViewerQuery names whose mutes and blocks apply.
type ViewerQuery struct {
	Viewer string `query:"viewer" doc:"Leave out what this user has muted or blocked"`
}

// idsAtOnce is how many of the posts asked for by id are loaded before their size is known: a page of them.
const idsAtOnce = 200

func (s *server) getPosts(ctx context.Context, in *struct {
	IDs []string `query:"ids,explode" required:"true" nullable:"false" doc:"Up to 1,000 post ids, comma-separated or repeated"`
	ViewerQuery
},
) (_ *huma.StreamResponse, err error) {
	texts := strings.Split(strings.Join(in.IDs, ","), ",")
	if len(texts) > maxBatch {
		return nil, emptyBatch("ids")
	}
	wanted := make([]ids.Post, len(texts))
	for i, text := range texts {
		if wanted[i], err = ids.ParsePost("ids", text); err != nil {
			return nil, err
		}
	}
	var found []store.Item
	for len(wanted) > 0 && listOf(found, "").size() <= 1<<20 {
		n := min(len(wanted), idsAtOnce)
		items, err := s.Feed.Posts(ctx, accessOf(ctx, in.Viewer), wanted[:n]...)
		if err != nil {
			return nil, err
		}
		found, wanted = append(found, items...), wanted[n:]
	}
	if len(wanted) == 0 {
		return s.show(ctx, listOf(found, ""))
	}
	// The posts are large, so room is made for the rest before they are loaded.
	hold, err := s.limits.answerBytes.Take(ctx, share.HolderOf(ctx), int64(len(texts)*store.MaxContentBytes))
	if err != nil {
		return nil, err
	}
	rest, err := s.Feed.Posts(ctx, accessOf(ctx, in.Viewer), wanted...)
	if err != nil {
		hold.Release()
		return nil, err
	}
	return sendHeld(hold, listOf(append(found, rest...), "")), nil
}

type postPage struct {
	Items      []post  `json:"items" nullable:"false"`
	NextCursor *string `json:"next_cursor" doc:"Null when nothing older is left"`
}

func (s *server) listPosts(ctx context.Context, in *struct {
	PageQuery
	ViewerQuery
},
) (*huma.StreamResponse, error) {
	page, err := s.Feed.ByAuthor(ctx, accessOf(ctx, in.Viewer), in.User, in.Cursor, in.Limit)
	if err != nil {
		return nil, err
	}
	return s.show(ctx, listOf(page.Items, cursorField("next_cursor", page.Next)))
}

type score struct {
	ID    string   `json:"id"`
	Score *float64 `json:"score" nullable:"false"`
}

type scores struct {
	Scores batchOf[score] `json:"scores" maxItems:"1000" nullable:"false"`
}

func (s *server) setScores(ctx context.Context, in *struct{ Body scores }) (*struct{}, error) {
	if len(in.Body.Scores) == 0 {
		return nil, emptyBatch("scores")
	}
	parsed := make([]store.Score, len(in.Body.Scores))
	for i, given := range in.Body.Scores {
		id, err := ids.ParsePost("id", given.ID)
		if err == nil && given.Score == nil {
			err = fault.New(fault.Invalid, "score", "is required")
		}
		if err != nil {
			return nil, inBatch("scores", fault.At(i, err))
		}
		parsed[i] = store.Score{ID: id, Score: *given.Score}
	}
	return nil, inBatch("scores", s.Publish.SetScores(ctx, parsed))
}
