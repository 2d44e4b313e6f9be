package store

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/pg"
)

// Document is a post as clients see it.
type Document struct {
	ID         ids.Post       `json:"id,string"`
	Author     string         `json:"author"`
	Body       string         `json:"body"`
	Data       jsontext.Value `json:"data,omitzero"`
	ExternalID string         `json:"external_id,omitzero"`
	CreatedAt  time.Time      `json:"created_at"`
	EditedAt   *time.Time     `json:"edited_at,omitzero"`
	Actor      string         `json:"actor,omitzero"`
	ReplyTo    ids.Post       `json:"reply_to,string,omitzero"`
	RepostOf   ids.Post       `json:"repost_of,string,omitzero"`
	Score      *float64       `json:"score,omitzero"`
}

// Post is what the feed's rules need of a post, and its Document ready to send. It is shared
// between requests and never changed.
type Post struct {
	ID, RepostOf               ids.Post
	Author, Actor, ReplyAuthor ids.User
	Score                      float64
	JSON                       []byte
	gone                       bool
}

// Item is a live post and, if it is a repost, its live original.
type Item struct {
	*Post
	Original *Post
}

// AppendJSON appends the item as clients see it.
func (it Item) AppendJSON(dst []byte) []byte {
	dst = append(dst, it.JSON...)
	if it.Original != nil {
		dst = append(append(dst[:len(dst)-1], `,"original":`...), it.Original.JSON...)
		dst = append(dst, '}')
	}
	return dst
}

// Item renders a draft that was just stored and is not a repost, without reading it back. It lacks
// the numbers of the actor and of the author replied to.
func (d *Draft) Item(r Receipt) (Item, error) {
	post := &Post{ID: r.ID, Author: r.Author}
	return Item{Post: post}, post.render(Document{
		ID: r.ID, Author: d.Author, Body: d.Body, Data: d.Data, ExternalID: d.ExternalID,
		CreatedAt: r.CreatedAt, Actor: d.Actor, ReplyTo: d.ReplyTo, Score: d.Score,
	})
}

func (p *Post) render(doc Document) (err error) {
	if doc.Score != nil {
		p.Score = *doc.Score
	}
	doc.CreatedAt = doc.CreatedAt.UTC()
	if doc.EditedAt != nil {
		*doc.EditedAt = doc.EditedAt.UTC()
	}
	p.JSON, err = json.Marshal(&doc, jsontext.PreserveRawStrings(true))
	return err
}

// load reads the posts that were ever stored, including those now gone.
func (p *Posts) load(ctx context.Context, wanted []ids.Post) (map[ids.Post]*Post, error) {
	rows, _ := p.db.Query(ctx, `
		SELECT id, gone, author, coalesce(actor, 0), coalesce(reply_to, 0), coalesce(repost_of, 0),
			CASE WHEN reply_to IS NULL THEN 0
				ELSE coalesce((SELECT id FROM users WHERE id = reply_author AND name IS NOT NULL), -1) END,
			coalesce(author_name, ''), coalesce(actor_name, ''), body, data, coalesce(external_id, ''), created_at, edited_at, score
		FROM named_posts WHERE id = ANY($1)`, ids.Ints(wanted))
	posts := make(map[ids.Post]*Post, len(wanted))
	_, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*Post, error) {
		var doc Document
		post := new(Post)
		err := row.Scan(&post.ID, &post.gone, &post.Author, &post.Actor, &doc.ReplyTo, &post.RepostOf, &post.ReplyAuthor,
			&doc.Author, &doc.Actor, &doc.Body, (*[]byte)(&doc.Data), &doc.ExternalID, &doc.CreatedAt, &doc.EditedAt, &doc.Score)
		posts[post.ID] = post
		if err != nil || post.gone {
			return post, err
		}
		doc.ID, doc.RepostOf = post.ID, post.RepostOf
		return post, post.render(doc)
	})
	if err != nil {
		return nil, fmt.Errorf("load posts: %w", err)
	}
	return posts, nil
}

// Naming yields, as JSON, every stored post that has the user as author or actor.
func (p *Posts) Naming(ctx context.Context, user ids.User, yield func([]byte) error) error {
	for _, role := range []string{"author = $1", "actor = $1 AND author <> $1"} {
		for after := ids.Post(0); ; {
			page, err := pg.Column[ids.Post](ctx, p.db,
				"SELECT live_id FROM posts WHERE "+role+" AND live_id > $2 ORDER BY live_id LIMIT 200", user, int64(after))
			if err != nil {
				return fmt.Errorf("list a user's posts: %w", err)
			}
			if len(page) == 0 {
				break
			}
			posts, err := p.load(ctx, page)
			for _, after = range page {
				if err == nil && !posts[after].gone {
					err = yield(posts[after].JSON)
				}
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
