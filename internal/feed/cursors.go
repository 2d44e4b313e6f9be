package feed

import (
	"time"

	"github.com/fanline/fanline/internal/platform/cursor"
	"github.com/fanline/fanline/internal/platform/ids"
)

// homeCursor is how far a walk through a home feed has got.
type homeCursor struct {
	sync SyncPoint // of the walk's first page

	before ids.Post // newest first: the walk goes on below this

	// By score: the ranking's time and the posts still to come, ascending. New posts and scores
	// can therefore neither repeat nor skip an item.
	rankedAt time.Time
	left     []ids.Post
}

// String writes the sync point and then either before, or the time and the gaps between the ids left.
func (c homeCursor) String() string {
	if c.left == nil {
		return cursor.Encode(cursor.Home, append(c.sync.values(), int64(c.before))...)
	}
	values := append(c.sync.values(), c.rankedAt.UnixMilli())
	var last ids.Post
	for _, id := range c.left {
		values, last = append(values, int64(id-last)), id
	}
	return cursor.Encode(cursor.Top, values...)
}

func parseHomeCursor(text string, top bool) (homeCursor, error) {
	kind, most := cursor.Home, syncValues+1
	if top {
		kind, most = cursor.Top, syncValues+1+topCandidates
	}
	values, err := cursor.Decode(kind, "cursor", text, syncValues+1, most)
	if err != nil {
		return homeCursor{}, err
	}
	c, rest := homeCursor{sync: syncPointOf(values)}, values[syncValues:]
	if !top {
		c.before = ids.Post(rest[0])
		return c, nil
	}
	c.rankedAt = time.UnixMilli(rest[0])
	var id ids.Post
	for _, gap := range rest[1:] {
		id += ids.Post(gap)
		c.left = append(c.left, id)
	}
	return c, nil
}
