// Package store keeps posts, and the change log that tells caches what happened to them, in Postgres.
//
// New posts and logged changes are numbered under one advisory lock, the order lock, which is held
// until their commit. They therefore become visible in order, and whoever has seen one has missed
// none before it.
package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// ErrNoPost is the refusal of an id that names no live post.
var ErrNoPost = fault.New(fault.NotFound, "id", "names no post, or one that was deleted")

// Posts reads and writes posts. Every change to a stored post is logged in the same statement.
type Posts struct {
	db    *pg.DB
	heavy pg.Source // where posts, and lists of them, are loaded from
}

// NewPosts returns the Posts stored in db.
func NewPosts(db *pg.DB) *Posts { return &Posts{db: db, heavy: db} }

// On returns the same Posts, with their heavy reads made on the source.
func (p *Posts) On(source pg.Source) *Posts { return &Posts{db: p.db, heavy: source} }

// Find returns the id of the post, live or deleted, that an author stored under an external id.
func (p *Posts) Find(ctx context.Context, author, externalID string) (id ids.Post, err error) {
	err = p.db.QueryRow(ctx, "SELECT id FROM posts WHERE author = (SELECT id FROM users WHERE name = $1) AND external_id = $2",
		author, externalID).Scan(&id)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, fault.New(fault.NotFound, "external_id", "names no post by this user")
	}
	if err != nil {
		return 0, fmt.Errorf("find post: %w", err)
	}
	return id, nil
}

// Edit replaces a post's body or data. A nil one stays as it is, and null data is removed.
func (p *Posts) Edit(ctx context.Context, id ids.Post, body *string, data jsontext.Value) error {
	if body == nil && data == nil {
		return fault.New(fault.Invalid, "body", "or data is required")
	}
	text, keepData := "", data == nil
	if body != nil {
		text = *body
	}
	if err := checkContent(text, &data); err != nil {
		return err
	}
	type outcome struct{ Found, Edited bool }
	// Locking the row first makes both answers hold for the version that a racing write leaves.
	outcomes, err := pg.WriteQuery[outcome](ctx, p.db, `
		WITH found AS MATERIALIZED (
			SELECT id FROM posts WHERE id = $1 AND NOT deleted AND EXISTS (SELECT FROM live_posts WHERE id = $1) FOR NO KEY UPDATE),
		edited AS (
			UPDATE posts SET body = coalesce($2, body), data = CASE WHEN $3 THEN data ELSE $4 END, edited_at = now()
			WHERE id = (SELECT id FROM found)
				AND octet_length(coalesce($2, body) || coalesce(CASE WHEN $3 THEN data ELSE $4 END, '')) <= $5
			RETURNING id)
		SELECT EXISTS (SELECT FROM found), log_changes('post', array_agg(id)) IS NOT NULL FROM edited`,
		int64(id), body, keepData, pg.OrNull(string(data)), MaxContentBytes)
	switch {
	case err != nil:
		return fmt.Errorf("edit post: %w", err)
	case !outcomes[0].Found:
		return ErrNoPost
	case !outcomes[0].Edited:
		return errTooLarge
	}
	return nil
}

// emptied is what remains of a deleted post.
const emptied = "deleted = true, body = '', data = NULL, digest = NULL, score = NULL"

// Delete removes a post's content for good. Deleting it again is harmless.
func (p *Posts) Delete(ctx context.Context, id ids.Post) error {
	type outcome struct{ Found, Deleted bool }
	outcomes, err := pg.WriteQuery[outcome](ctx, p.db, `
		WITH gone AS (UPDATE posts SET `+emptied+` WHERE id = $1 AND NOT deleted RETURNING id)
		SELECT EXISTS (SELECT FROM posts WHERE id = $1), log_changes('post', array_agg(id)) IS NOT NULL FROM gone`, int64(id))
	if err != nil {
		return fmt.Errorf("delete post: %w", err)
	}
	if !outcomes[0].Found {
		return ErrNoPost
	}
	return nil
}

// DeleteExternal is Delete for the post that Find returns. If there is none, it fails as Find does,
// but no import will store that post afterwards: its file may be older than this delete.
func (p *Posts) DeleteExternal(ctx context.Context, author, externalID string) error {
	id, err := p.Find(ctx, author, externalID)
	if fault.Is(err, fault.NotFound) {
		// Imports store posts under the order lock. So each batch either sees this record, or has
		// committed before the second Find.
		err = pg.Write(ctx, p.db, `
			WITH recorded AS (INSERT INTO early_deletes VALUES (request_key(name_hash($1), $2, NULL)) ON CONFLICT DO NOTHING RETURNING true)
			SELECT lock_order() FROM (SELECT count(*) FROM recorded) after_recording`, author, externalID)
		if err != nil {
			return fmt.Errorf("record delete: %w", err)
		}
		id, err = p.Find(ctx, author, externalID)
	}
	if err != nil {
		return err
	}
	return p.Delete(ctx, id)
}

// Score is a new score for a post.
type Score struct {
	ID    ids.Post
	Score float64
}

// SetScores stores all the scores or none. The last one given for a post wins, and those of
// deleted posts are ignored, since a ranker cannot help racing deletes.
func (p *Posts) SetScores(ctx context.Context, scores []Score) error {
	posts, values := make([]int64, len(scores)), make([]float64, len(scores))
	for i, s := range scores {
		posts[i], values[i] = int64(s.ID), s.Score
	}
	type outcome struct {
		Unknown *int // the index of the first id that names no post
		Scored  bool
	}
	outcomes, err := pg.WriteQuery[outcome](ctx, p.db, `
		WITH given AS (SELECT * FROM unnest($1::bigint[], $2::float8[]) WITH ORDINALITY g (post, value, n)),
		unknown AS (SELECT min(n) - 1 AS n FROM given WHERE NOT EXISTS (SELECT FROM posts WHERE id = post)),
		scored AS (
			UPDATE posts SET score = value FROM (SELECT DISTINCT ON (post) post, value FROM given ORDER BY post, n DESC) last
			WHERE id = post AND NOT deleted AND (SELECT n FROM unknown) IS NULL RETURNING id)
		SELECT (SELECT n FROM unknown), log_changes('post', array_agg(id)) IS NOT NULL FROM scored`, posts, values)
	if err != nil {
		return fmt.Errorf("set scores: %w", err)
	}
	if unknown := outcomes[0].Unknown; unknown != nil {
		return fault.At(*unknown, fault.New(fault.Invalid, "id", "names no post"))
	}
	return nil
}

// Purge empties up to limit posts that name an erased user as author or actor, and reports how many.
// Nothing is logged: the erasure itself hid them.
//
// A hash of each one's request stays, to refuse a late repeat. An erased author's id may pass to
// someone new, so for their posts it matches only the same content. A living author's external id
// stays spent, as after a delete.
func (p *Posts) Purge(ctx context.Context, user ids.User, limit int) (int, error) {
	tag, err := p.db.Exec(ctx, `
		WITH batch AS MATERIALIZED (
			SELECT id, author, external_id, digest FROM posts WHERE author = $1 UNION ALL
			SELECT id, author, external_id, NULL FROM posts WHERE actor = $1 AND author <> $1 LIMIT $2),
		remembered AS (
			INSERT INTO erased_requests
			SELECT request_key(author_hash, external_id, digest) FROM batch, coalesce(
				(SELECT name_hash(name) FROM users WHERE id = batch.author),
				(SELECT name_hash FROM erasures WHERE user_id = batch.author)) author_hash
			WHERE external_id IS NOT NULL AND author_hash IS NOT NULL
			ON CONFLICT DO NOTHING),
		backfill AS (DELETE FROM backfills WHERE author = $1)
		UPDATE posts SET `+emptied+`, author = 0, actor = NULL, external_id = NULL, reply_to = NULL, reply_author = NULL, repost_of = NULL
		WHERE id = ANY (ARRAY(SELECT id FROM batch))`, user, limit)
	if err != nil {
		return 0, fmt.Errorf("purge posts: %w", err)
	}
	return int(tag.RowsAffected()), nil
}
