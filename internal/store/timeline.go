package store

import (
	"bytes"
	"encoding/binary"

	"github.com/fanline/fanline/internal/ids"
)

// Timeline is a reader's cached feed: the posts pushed to them, and the edges it was built from.
//
// In Redis it is two strings. The log is a token, the floor and then post ids in order of
// arrival, 8 bytes each. The view is the same token, the stamp, and the three sets as varint gaps.
// They count only as a pair, so losing either leaves the timeline cold.
type Timeline struct {
	Stamp
	Sources []ids.User // the authors whose posts the reader sees
	Pulled  []ids.User // the sources that the log leaves out
	Hidden  []ids.User
	Log     Log
}

// Log is the posts pushed to a reader, in order of arrival. It may repeat ids and name posts that
// are gone, but it lacks no delivered one above Floor.
type Log struct {
	Floor  ids.Post
	Packed []byte // as Redis holds them, since a page needs few
}

// IDs returns every entry.
func (l Log) IDs() []ids.Post { return ids.Unpack[ids.Post](l.Packed) }

// Stamp records when a timeline was built.
type Stamp struct {
	Epoch, Version, Change int64
}

// Token ties a view to the opening of its log.
type Token [8]byte

const (
	logHeader  = 16
	viewHeader = 32
)

func (t *Timeline) encodeView(token Token) []byte {
	view := ids.Pack(token[:], t.Epoch, t.Version, t.Change)
	for _, set := range [][]ids.User{t.Sources, t.Pulled, t.Hidden} {
		view = binary.AppendUvarint(view, uint64(len(set)))
		var last ids.User
		for _, user := range set {
			view, last = binary.AppendUvarint(view, uint64(user-last)), user
		}
	}
	return view
}

// decodeTimeline returns nil unless view and log are a well-formed pair.
func decodeTimeline(view, log []byte) *Timeline {
	if len(view) < viewHeader || len(log) < logHeader || len(log)%8 != 0 || !bytes.Equal(view[:8], log[:8]) {
		return nil
	}
	t := &Timeline{
		Stamp: Stamp{ids.At[int64](view, 1), ids.At[int64](view, 2), ids.At[int64](view, 3)},
		Log:   Log{ids.At[ids.Post](log, 1), log[logHeader:]},
	}
	view = view[viewHeader:]
	for _, set := range []*[]ids.User{&t.Sources, &t.Pulled, &t.Hidden} {
		size, n := binary.Uvarint(view)
		if n <= 0 || size > uint64(len(view)) {
			return nil
		}
		view, *set = view[n:], make([]ids.User, size)
		var last ids.User
		for i := range *set {
			gap, n := binary.Uvarint(view)
			if n <= 0 {
				return nil
			}
			view, last = view[n:], last+ids.User(gap)
			(*set)[i] = last
		}
	}
	return t
}
