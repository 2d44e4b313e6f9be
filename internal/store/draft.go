package store

import (
	"crypto/sha256"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/ids"
)

// The limits on a post's content.
const (
	MaxContentBytes = 64 << 10
	MaxDataDepth    = 32
)

// clockSkew is how far ahead of ours a caller's "now" may be.
const clockSkew = time.Second

// Draft is a post that is yet to be stored. Zero fields are absent.
type Draft struct {
	Author, Actor     string
	Body              string
	Data              jsontext.Value
	ExternalID        string
	CreatedAt         time.Time
	ReplyTo, RepostOf ids.Post
	Score             *float64
}

// Check reports the first thing wrong with d, and compacts its data.
func (d *Draft) Check() error {
	if err := ids.CheckName("author", d.Author); err != nil {
		return err
	}
	if err := ids.CheckName("actor", d.Actor); err != nil && d.Actor != "" {
		return err
	}
	if err := ids.CheckName("external_id", d.ExternalID); err != nil && d.ExternalID != "" {
		return err
	}
	if err := checkContent(d.Body, &d.Data); err != nil {
		return err
	}
	switch {
	case d.ReplyTo != 0 && d.RepostOf != 0:
		return fault.New(fault.Invalid, "repost_of", "cannot be combined with reply_to")
	case d.Body == "" && d.Data == nil && d.RepostOf == 0:
		return fault.New(fault.Invalid, "body", "is required, unless the post has data or is a repost")
	case time.Until(d.CreatedAt) > clockSkew:
		return fault.New(fault.Invalid, "created_at", "is in the future; leave it out to post now")
	case !d.CreatedAt.IsZero() && d.CreatedAt.UnixMicro() <= 0:
		return fault.New(fault.Invalid, "created_at", "must be after 1970-01-01T00:00:00Z")
	case d.Score != nil && (math.IsNaN(*d.Score) || math.IsInf(*d.Score, 0)):
		return fault.New(fault.Invalid, "score", "must be a finite number")
	}
	d.CreatedAt = d.CreatedAt.Truncate(time.Microsecond)
	return nil
}

// checkContent leaves data compact, or nil where it was null.
func checkContent(body string, data *jsontext.Value) error {
	if !utf8.ValidString(body) || strings.ContainsRune(body, 0) {
		return fault.New(fault.Invalid, "body", "must be UTF-8 text without NUL characters")
	}
	if len(*data) == 0 || data.Kind() == 'n' {
		*data = nil
	} else if err := data.Format(jsontext.PreserveRawStrings(true)); err != nil || data.Kind() != '{' {
		return fault.New(fault.Invalid, "data", "must be a JSON object, in UTF-8 and without repeated names")
	}
	if size := len(body) + len(*data); size > MaxContentBytes {
		return errTooLarge
	}
	if *data == nil {
		return nil
	}
	tokens := jsontext.NewDecoder(strings.NewReader(string(*data)))
	for _, err := tokens.ReadToken(); err == nil; _, err = tokens.ReadToken() {
		if tokens.StackDepth() > MaxDataDepth {
			return fault.New(fault.Invalid, "data", "is nested more than %d deep", MaxDataDepth)
		}
	}
	return nil
}

var errTooLarge = fault.New(fault.TooLarge, "body", "and data together exceed %d bytes; store large content elsewhere and link to it", MaxContentBytes)

// Digest identifies the request behind an external id, however its JSON was laid out.
// It is stored, so what it covers cannot change.
func (d *Draft) Digest() []byte {
	if d.ExternalID == "" {
		return nil
	}
	data := d.Data.Clone()
	_ = data.Format(jsontext.ReorderRawObjects(true)) // fails only when there is no data
	score := math.NaN()
	if d.Score != nil {
		score = *d.Score
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %d %d %d %g",
		d.Actor, d.Body, []byte(data), d.CreatedAt.UnixMicro(), int64(d.ReplyTo), int64(d.RepostOf), score))
	return sum[:16]
}
