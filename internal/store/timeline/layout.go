package timeline

import (
	"bytes"
	"encoding/binary"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// Timeline is a cached feed: the posts pushed to it, and the view of the graph it was built from.
//
// In Redis it is two strings. The entries are a token, the floor and then post ids in the order
// pushed, 8 bytes each. The view is the same token, the stamp, and the three sets as varint gaps.
// They count only as a pair, so losing either leaves the timeline cold.
type Timeline struct {
	Stamp   Stamp
	Sources []ids.User // the authors whose posts the feed holds
	Merged  []ids.User // the sources that Entries leaves out, so that each read must merge them in
	Hidden  []ids.User
	Entries Entries
}

// Entries is the posts pushed to a feed, in the order pushed. It may repeat ids and name posts that
// are gone, but it lacks no delivered one above Floor.
type Entries struct {
	Floor  ids.Post
	Packed []byte // as Redis holds them, since a page needs few

	token token // of those that were read from Redis
}

func (e Entries) encode() []byte { return append(ids.Pack(e.token[:], e.Floor), e.Packed...) }

// IDs returns every entry.
func (e Entries) IDs() []ids.Post { return ids.Unpack[ids.Post](e.Packed) }

// Len returns how many entries there are.
func (e Entries) Len() int { return len(e.Packed) / 8 }

// Stamp records when a timeline was built. A cache.Snapshot makes it, and judges it.
type Stamp struct {
	Moment  pg.Moment // after all that it was built from was read
	Version int64     // of the reader
	Change  int64     // the last entry in the change log before any of its posts were read
}

// token ties a view to its entries. Each build and each patch has a new one.
type token [8]byte

const (
	entriesHeader = 16
	viewHeader    = 40
)

func (t *Timeline) encodeView() []byte {
	view := ids.Pack(t.Entries.token[:], t.Stamp.Moment.Epoch, t.Stamp.Moment.Tick, t.Stamp.Version, t.Stamp.Change)
	for _, set := range [][]ids.User{t.Sources, t.Merged, t.Hidden} {
		view = binary.AppendUvarint(view, uint64(len(set)))
		var last ids.User
		for _, user := range set {
			view, last = binary.AppendUvarint(view, uint64(user-last)), user
		}
	}
	return view
}

// decode returns nil unless view and entries are a well-formed pair.
func decode(view, entries []byte) *Timeline {
	if len(view) < viewHeader || len(entries) < entriesHeader || len(entries)%8 != 0 || !bytes.Equal(view[:8], entries[:8]) {
		return nil
	}
	t := decodeView(view)
	if t != nil {
		t.Entries = Entries{Floor: ids.At[ids.Post](entries, 1), Packed: entries[entriesHeader:], token: token(entries)}
	}
	return t
}

func decodeView(view []byte) *Timeline {
	if len(view) < viewHeader {
		return nil
	}
	t := &Timeline{Stamp: Stamp{
		Moment:  pg.Moment{Epoch: ids.At[int64](view, 1), Tick: ids.At[int64](view, 2)},
		Version: ids.At[int64](view, 3), Change: ids.At[int64](view, 4),
	}}
	view = view[viewHeader:]
	for _, set := range []*[]ids.User{&t.Sources, &t.Merged, &t.Hidden} {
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
