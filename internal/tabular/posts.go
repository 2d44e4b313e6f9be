package tabular

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Post is one row of a history. A field that the row lacks is zero. Ids and
// references are the file's own text; what they refer to is the caller's matter.
type Post struct {
	ID, ExternalID      string
	Author, Actor       string
	Body                string
	Data                jsontext.Value // an object, exactly as written
	CreatedAt, EditedAt time.Time
	ReplyTo, RepostOf   string
	Score               *float64
	Deleted             bool
	Digest              []byte // of the request that made the post, as an export gives it
	Line                int
}

// Posts reads a history from JSON Lines, or from CSV with a header. When reading
// ends, detected, if set, is told the layout.
func Posts(r io.Reader, detected func(Layout)) iter.Seq2[Post, error] {
	return read(r, detectPosts, bindPosts, detected)
}

// detectPosts finds the first object or the header. Below a header nothing is a
// comment, since a body may start with #.
func detectPosts(sample []line) (Layout, error) {
	rows := slices.DeleteFunc(sample, line.isComment)
	if len(rows) == 0 {
		return Layout{}, nil
	}
	for i, l := range preamble(rows) {
		if isJSON, err := l.startsJSON(); isJSON {
			return Layout{}, err
		}
		for _, sep := range []separator{tab, comma, semicolon, pipe} {
			layout := headed(l, sep)
			if _, err := bindPosts(layout.names); err == nil {
				return layout.below(rows[:i]), nil
			} else if !errors.Is(err, errNoPost) {
				return layout, fmt.Errorf("line %d: %w", l.number, err)
			}
		}
	}
	if !rows[0].isText() {
		return Layout{}, fmt.Errorf("line %d: %w", rows[0].number, errEncoding)
	}
	return Layout{}, fmt.Errorf("the file starts with %s, which is neither a JSON object nor a header; "+
		"a CSV file needs a first line that names its columns, such as author,body,created_at", quote(rows[0].text))
}

// attribute is a field of Post, as files name and spell it.
type attribute struct {
	name     string
	synonyms string // folded
	set      func(*Post, field) error
}

var attributes = []attribute{
	{"id", "postid statusid tweetid", func(p *Post, f field) error { return assign(&p.ID, f, field.id) }},
	{"author", "authorid user userid username account accountid", func(p *Post, f field) error { return assign(&p.Author, f, field.id) }},
	{"body", "text content message fulltext", setBody},
	{"data", "metadata extra", func(p *Post, f field) error { return assign(&p.Data, f, field.object) }},
	{"external_id", "foreignid extid", func(p *Post, f field) error { return assign(&p.ExternalID, f, field.id) }},
	{
		"created_at", "created createdon timestamp ts time date datetime published publishedat postedat",
		func(p *Post, f field) error { return assign(&p.CreatedAt, f, field.time) },
	},
	{"edited_at", "editedon", func(p *Post, f field) error { return assign(&p.EditedAt, f, field.time) }},
	{"actor", "actorid", func(p *Post, f field) error { return assign(&p.Actor, f, field.id) }},
	{
		"reply_to", "replytoid inreplyto inreplytoid inreplytostatusid parent parentid",
		func(p *Post, f field) error { return assign(&p.ReplyTo, f, field.id) },
	},
	{"repost_of", "repostofid reblogof reblogofid retweetof retweetofid", func(p *Post, f field) error { return assign(&p.RepostOf, f, field.id) }},
	{"score", "", func(p *Post, f field) error { return assign(&p.Score, f, field.number) }},
	{"request_digest", "", func(p *Post, f field) error { return assign(&p.Digest, f, field.digest) }},
	{"deleted", "isdeleted deletedat", func(p *Post, f field) error { return assign(&p.Deleted, f, field.flag) }},
}

func assign[T any](to *T, f field, parse func(field) (T, error)) (err error) {
	if !f.isNull() {
		*to, err = parse(f)
	}
	return err
}

func setBody(p *Post, f field) error {
	if p.Body = strings.Clone(f.text); f.structured {
		return errStructured
	}
	return nil
}

var errNoPost = errors.New("a post needs an author, and a body, data or repost_of")

// bindPosts matches names to attributes. An attribute's own name beats its
// synonyms; two equal claims are an error.
func bindPosts(names []string) (c columns[Post], err error) {
	byName := make(map[string][]int, len(names))
	for i, name := range names {
		byName[fold(name)] = append(byName[fold(name)], i)
	}
	var found []attribute
	for _, a := range attributes {
		claims := byName[fold(a.name)]
		if claims == nil {
			for synonym := range strings.FieldsSeq(a.synonyms) {
				claims = append(claims, byName[synonym]...)
			}
		}
		if len(claims) > 0 {
			found, c.used = append(found, a), append(c.used, claims[0])
		}
		if len(claims) > 1 {
			err = fmt.Errorf("%s and %s could both be the %s; give that name to just one", quote(names[claims[0]]), quote(names[claims[1]]), a.name)
		}
	}
	has := func(oneOf ...string) bool {
		return slices.ContainsFunc(found, func(a attribute) bool { return slices.Contains(oneOf, a.name) })
	}
	if !has("author") || !has("body", "data", "repost_of", "deleted") {
		return c, errNoPost
	}
	if err == nil {
		c.read = func(r record) (Post, error) { return r.post(found, c.used) }
	}
	return c, err
}

// post sets each attribute from its column.
func (r record) post(attributes []attribute, at []int) (Post, error) {
	p := Post{Line: r.number}
	if n := len(r.names); len(r.fields) < n || !allEmpty(r.fields[n:]) {
		return p, fmt.Errorf("the header has %d fields and this row %d; quote text that holds a separator or a line break", n, len(r.fields))
	}
	for i, a := range attributes {
		if err := a.set(&p, r.fields[at[i]]); err != nil {
			return p, fmt.Errorf("%s %s %w", a.name, quote(r.fields[at[i]].value()), err)
		}
	}
	if p.Author == "" && !p.Deleted {
		return p, errors.New("author is missing")
	}
	return p, nil
}
