package store

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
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

	// An export gives these where the other fields would mislead.
	AnswersUser *string // whom the reply answers; "" is someone unknown
	KeepID      bool    // Fanline issued ID, though it does not show CreatedAt
}

// Check is Draft.Check for a Row. Of a deleted one it keeps no content.
func (r *Row) Check() error {
	if r.Deleted {
		r.Draft = Draft{Author: r.Author, ExternalID: r.ExternalID, CreatedAt: r.CreatedAt}
		r.Reposts, r.EditedAt = "", time.Time{} // Answers stays, for it may be a link in a chain of replies
	}
	names := [][2]string{{"id", r.ID}, {"reply_to", r.Answers}, {"repost_of", r.Reposts}}
	if r.AnswersUser != nil {
		names = append(names, [2]string{"answers_user", *r.AnswersUser})
	}
	for _, name := range names {
		if name[1] == "" {
			continue
		}
		if err := ids.CheckName(name[0], name[1]); err != nil {
			return err
		}
	}
	// An export's times may come from a clock that was fast, and are taken as they are.
	exported := r.ownID() != 0
	if time.Until(r.EditedAt) > clockSkew && !exported {
		return fault.New(fault.Invalid, "edited_at", "is in the future")
	}
	if err := cmp.Or(ids.CheckNewUser("author", r.Author), ids.CheckNewUser("actor", r.Actor)); err != nil && !exported {
		return err
	}
	const unresolved = 1
	d := r.Draft
	if exported && time.Until(d.CreatedAt) > 0 {
		d.CreatedAt = time.Time{}
	}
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
	r.Data, r.CreatedAt = d.Data, r.CreatedAt.Truncate(time.Microsecond)
	return err
}

// IDShowsTime reports whether id encodes about the given time, as most that Fanline issues do.
func IDShowsTime(id ids.Post, at time.Time) bool { return id.Time().Sub(at).Abs() <= 2*clockSkew }

// ownID returns the row's id if Fanline issued it.
func (r *Row) ownID() ids.Post {
	if id := asPostID(r.ID); id != 0 && (r.KeepID || IDShowsTime(id, r.CreatedAt)) {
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
	answers := r.Answers
	if r.Deleted {
		answers = ""
	}
	text = fmt.Appendf(text, "\x00%s\x00%s\x00%s\x00%s\x00%s", r.Actor, answers, r.Reposts, r.Body, []byte(r.Data))
	whole := sha256.Sum256(text)
	known := whole
	if !r.CreatedAt.IsZero() && (r.ID != "" || r.ExternalID != "") {
		known = sha256.Sum256(text[:identity])
	}
	return known[:16], whole[:8]
}

var importColumns = []string{
	"line", "own_id", "ref_id", "at", "edited_at", "score", "dated", "repost", "deleted", "key", "content", "digest",
	"author", "actor", "label", "external_id", "ref", "body", "data", "answers_user", "parent_optional", "restore",
}

// values lays the row out as importColumns. With no time of its own, it takes now. With no external
// id, it takes the app's id for it, which the hashes do not show.
func (r *Row) values(now time.Time, opts ImportOptions) []any {
	key, content := r.hashes()
	d, own := r.Draft, r.ownID()
	if d.ExternalID == "" && d.Author != "" && own == 0 {
		d.ExternalID = r.ID
	}
	ref, digest := cmp.Or(r.Answers, r.Reposts), r.RequestDigest
	if digest == nil && ref == "" {
		digest = d.Digest()
	}
	return []any{
		r.Line, pg.OrNull(int64(own)), pg.OrNull(int64(asPostID(ref))), cmp.Or(d.CreatedAt, now), pg.OrNull(r.EditedAt), d.Score,
		!d.CreatedAt.IsZero(), r.Reposts != "", r.Deleted, key, content, digest,
		pg.OrNull(d.Author), pg.OrNull(d.Actor), pg.OrNull(r.ID), pg.OrNull(d.ExternalID), pg.OrNull(ref), d.Body, pg.OrNull(string(d.Data)),
		r.AnswersUser, r.Answers != "" && (opts.UnknownParents || r.Deleted), opts.RestoreRemoved,
	}
}
