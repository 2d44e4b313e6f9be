package store

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fanline/fanline/internal/platform/ids"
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
	Arrival                    ids.Arrival
	Author, Actor, ReplyAuthor ids.User
	Score                      *float64
	JSON                       []byte
	Gone                       bool // deleted, or its author or actor erased; it then has no JSON
}

// Item renders a draft that was just stored, without reading it back. It lacks what only Postgres
// knows: a repost's original, and the numbers of the actor and of the author replied to.
func (d *Draft) Item(r Receipt) (Item, error) {
	post := &Post{ID: r.ID, Arrival: r.Arrival, Author: r.Author}
	return Item{Post: post}, post.render(Document{
		ID: r.ID, Author: d.Author, Body: d.Body, Data: d.Data, ExternalID: d.ExternalID,
		CreatedAt: r.CreatedAt, Actor: d.Actor, ReplyTo: d.ReplyTo, Score: d.Score,
	})
}

func (p *Post) render(doc Document) (err error) {
	p.Score = doc.Score
	doc.CreatedAt = doc.CreatedAt.UTC()
	if doc.EditedAt != nil {
		*doc.EditedAt = doc.EditedAt.UTC()
	}
	p.JSON, err = json.Marshal(&doc, jsontext.PreserveRawStrings(true))
	return err
}
