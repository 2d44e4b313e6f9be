package tabular

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// Post is one row of a history. A field that the row lacks is zero. Ids and
// references are the file's own text; what they refer to is the caller's matter.
type Post struct {
	ID         string
	Author     string
	Body       string
	Data       json.RawMessage // an object, exactly as written
	ExternalID string
	CreatedAt  time.Time
	EditedAt   time.Time
	Actor      string
	ReplyTo    string
	RepostOf   string
	Score      *float64
	Deleted    bool
	Digest     []byte // of the request that made the post, as an export gives it
	Line       int
}

// attribute is a field of Post, as files name and spell it.
type attribute struct {
	name     string
	synonyms string // folded
	set      func(*Post, field) error
}

var attributes = []attribute{
	{"id", "postid statusid tweetid", func(p *Post, f field) error { return assign(&p.ID, f, field.id) }},
	{
		"author", "authorid user userid username account accountid",
		func(p *Post, f field) error { return assign(&p.Author, f, field.id) },
	},
	{"body", "text content message fulltext", func(p *Post, f field) error { p.Body = f.text; return nil }},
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
	{
		"repost_of", "repostofid reblogof reblogofid retweetof retweetofid",
		func(p *Post, f field) error { return assign(&p.RepostOf, f, field.id) },
	},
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

// columns says which attribute each of a row's fields sets, if any.
type columns struct {
	names []string
	sets  []*attribute
}

// bind matches names to attributes. An attribute's own name beats its synonyms;
// two equal claims are an error.
func bind(names []string) (c columns, err error) {
	c = columns{names: names, sets: make([]*attribute, len(names))}
	byName := make(map[string][]int, len(names))
	for i, name := range names {
		byName[fold(name)] = append(byName[fold(name)], i)
	}
	for i := range attributes {
		a := &attributes[i]
		claims := byName[fold(a.name)]
		if claims == nil {
			for synonym := range strings.FieldsSeq(a.synonyms) {
				claims = append(claims, byName[synonym]...)
			}
		}
		if len(claims) > 0 {
			c.sets[claims[0]] = a
		}
		if len(claims) > 1 {
			err = fmt.Errorf("%s and %s could both be the %s; give that name to just one", quote(names[claims[0]]), quote(names[claims[1]]), a.name)
		}
	}
	return c, err
}

// complete reports whether the columns are enough for a post.
func (c columns) complete() bool {
	var author, content bool
	for _, a := range c.sets {
		if a != nil {
			author = author || a.name == "author"
			content = content || a.name == "body" || a.name == "data" || a.name == "repost_of" || a.name == "deleted"
		}
	}
	return author && content
}

// post reads one field per column.
func (c columns) post(fields []field) (p Post, err error) {
	for i, a := range c.sets {
		if a == nil {
			continue
		}
		if err := a.set(&p, fields[i]); err != nil {
			return Post{}, fmt.Errorf("%s %w", a.name, err)
		}
	}
	if p.Author == "" && !p.Deleted {
		return Post{}, errors.New("author is missing")
	}
	return p, nil
}

func (f field) time() (time.Time, error) {
	t, err := parseTime(strings.TrimSpace(f.text))
	if err != nil {
		return t, fmt.Errorf("%s %w", quote(f.value()), err)
	}
	return t, nil
}

func (f field) object() (json.RawMessage, error) {
	v := jsontext.Value(strings.TrimSpace(f.text))
	switch {
	case string(v) == "null":
		return nil, nil
	case v.Kind() != '{' || !v.IsValid():
		return nil, fmt.Errorf("%s is not a JSON object", quote(f.value()))
	}
	return json.RawMessage(v), nil
}

var thousands = regexp.MustCompile(`^[+-]?[1-9]\d{0,2},\d{3}$`)

func (f field) number() (*float64, error) {
	v := strings.TrimSpace(f.text)
	if thousands.MatchString(v) {
		return nil, fmt.Errorf("%s could have a decimal or a thousands comma; write it like 1234 or 1.234", quote(v))
	}
	n, err := strconv.ParseFloat(strings.Replace(v, ",", ".", 1), 64)
	if err != nil || math.IsInf(n, 0) || math.IsNaN(n) {
		return nil, fmt.Errorf("%s is not a plain number; write it like 1234.5", quote(v))
	}
	return &n, nil
}

func (f field) digest() ([]byte, error) {
	sum, err := hex.DecodeString(f.value())
	if err != nil {
		return nil, fmt.Errorf("%s is not hexadecimal", quote(f.value()))
	}
	return sum, nil
}

// flag takes a time as true, which is how a deleted_at column says it.
func (f field) flag() (bool, error) {
	switch v := strings.TrimSpace(f.text); strings.ToLower(v) {
	case "false", "f", "no", "n", "0":
		return false, nil
	case "true", "t", "yes", "y", "1":
		return true, nil
	default:
		if t, err := parseTime(v); err == nil {
			return t.Unix() > 0, nil
		}
		return false, fmt.Errorf("%s is neither true nor false", quote(v))
	}
}
