package store

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/fanline/fanline/internal/fault"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/pg"
)

// Row is one post of a history. Its references are the file's own text, so the Draft's are zero.
type Row struct {
	Draft
	Line          int
	ID            string
	Answers       string
	Reposts       string
	EditedAt      time.Time
	Deleted       bool
	RequestDigest []byte // from an export; otherwise the row itself stands for the request
}

// Check is Draft.Check for a Row. Of a deleted one it keeps only what identifies it.
func (r *Row) Check() error {
	if r.Deleted {
		r.Draft = Draft{Author: r.Author, ExternalID: r.ExternalID, CreatedAt: r.CreatedAt}
		r.Answers, r.Reposts, r.EditedAt = "", "", time.Time{}
	}
	for _, name := range [][2]string{{"id", r.ID}, {"reply_to", r.Answers}, {"repost_of", r.Reposts}} {
		if name[1] == "" {
			continue
		}
		if err := ids.CheckName(name[0], name[1]); err != nil {
			return err
		}
	}
	if time.Until(r.EditedAt) > clockSkew {
		return fault.New(fault.Invalid, "edited_at", "is in the future")
	}
	const unresolved = 1
	d := r.Draft
	if r.Answers != "" {
		d.ReplyTo = unresolved
	}
	if r.Reposts != "" {
		d.RepostOf = unresolved
	}
	if d.Body == "" && (r.Deleted || !r.EditedAt.IsZero()) {
		d.Body = "emptied" // since it was posted
	}
	if r.Deleted && d.ExternalID == "" {
		d.Author = cmp.Or(d.Author, "erased")
	}
	err := d.Check()
	r.Data, r.CreatedAt = d.Data, d.CreatedAt
	return err
}

// ownID returns the row's id if Fanline issued it, which shows in its encoding the row's time.
func (r *Row) ownID() ids.Post {
	if id := asPostID(r.ID); id != 0 && id.Time().Sub(r.CreatedAt).Abs() <= 2*clockSkew {
		return id
	}
	return 0
}

func asPostID(text string) ids.Post {
	if text == "" {
		return 0
	}
	id, _ := ids.ParsePost("", text) // any other text is no post
	return id
}

// hashes returns the key by which a rerun knows the row, and a hash of all of it. Keys are
// stored, so what they cover cannot change. They leave out what a later dump of the same posts
// may have changed: the score, and the content too where an id and a time identify the post.
func (r *Row) hashes() (key, content []byte) {
	text := fmt.Appendf(make([]byte, 0, 256), "%s\x00%s\x00%s\x00%d", r.Author, r.ID, r.ExternalID, r.CreatedAt.UnixMicro())
	identity := len(text)
	text = fmt.Appendf(text, "\x00%s\x00%s\x00%s\x00%s\x00%s", r.Actor, r.Answers, r.Reposts, r.Body, []byte(r.Data))
	whole := sha256.Sum256(text)
	known := whole
	if !r.CreatedAt.IsZero() && (r.ID != "" || r.ExternalID != "") {
		known = sha256.Sum256(text[:identity])
	}
	return known[:16], whole[:8]
}

var importColumns = []string{
	"line", "own_id", "ref_id", "at", "edited_at", "score", "dated", "repost", "deleted", "key", "content", "digest",
	"author", "actor", "label", "external_id", "ref", "body", "data",
}

// values lays the row out as importColumns. With no time of its own, it takes now.
func (r *Row) values(now time.Time) []any {
	ref, digest := cmp.Or(r.Answers, r.Reposts), r.RequestDigest
	if digest == nil && ref == "" {
		digest = r.Digest()
	}
	key, content := r.hashes()
	return []any{
		r.Line, pg.OrNull(int64(r.ownID())), pg.OrNull(int64(asPostID(ref))), cmp.Or(r.CreatedAt, now), pg.OrNull(r.EditedAt), r.Score,
		!r.CreatedAt.IsZero(), r.Reposts != "", r.Deleted, key, content, digest,
		pg.OrNull(r.Author), pg.OrNull(r.Actor), pg.OrNull(r.ID), pg.OrNull(r.ExternalID), pg.OrNull(ref), r.Body, pg.OrNull(string(r.Data)),
	}
}
