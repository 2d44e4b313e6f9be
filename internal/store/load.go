package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// Load reads the posts that were ever stored, including those now gone.
func (p *Posts) Load(ctx context.Context, wanted []ids.Post) (map[ids.Post]*Post, error) {
	found, err := pg.Select[*Post]{
		SQL: `
		SELECT id, coalesce(arrived, id), gone, author, coalesce(actor, 0), coalesce(reply_to, 0), coalesce(repost_of, 0),
			CASE WHEN reply_to IS NULL THEN 0
				ELSE coalesce((SELECT id FROM users WHERE id = reply_author AND name IS NOT NULL), -1) END,
			coalesce(author_name, ''), coalesce(actor_name, ''), body, data, coalesce(external_id, ''), created_at, edited_at, score
		FROM named_posts WHERE id = ANY($1)`,
		Scan: scanPost,
		// A standby may not have a post yet that is newer than its reader's snapshot. A later reader can
		// join the load, and must not be told that there is none.
		Accept: func(found []*Post) bool {
			return len(found) == len(slices.Compact(slices.Sorted(slices.Values(wanted))))
		},
	}.Run(ctx, p.heavy, ids.Ints(wanted))
	if err != nil {
		return nil, fmt.Errorf("load posts: %w", err)
	}
	posts := make(map[ids.Post]*Post, len(found))
	for _, post := range found {
		posts[post.ID] = post
	}
	return posts, nil
}

func scanPost(row pgx.CollectableRow) (*Post, error) {
	var doc Document
	post := new(Post)
	err := row.Scan((*int64)(&post.ID), (*int64)(&post.Arrival), &post.Gone, (*int64)(&post.Author), (*int64)(&post.Actor), (*int64)(&doc.ReplyTo),
		(*int64)(&post.RepostOf), (*int64)(&post.ReplyAuthor), &doc.Author, &doc.Actor, &doc.Body, (*[]byte)(&doc.Data),
		&doc.ExternalID, &doc.CreatedAt, &doc.EditedAt, &doc.Score)
	if err != nil || post.Gone {
		return post, err
	}
	doc.ID, doc.RepostOf = post.ID, post.RepostOf
	return post, post.render(doc)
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
			posts, err := p.Load(ctx, page)
			for _, after = range page {
				if err == nil && !posts[after].Gone {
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
