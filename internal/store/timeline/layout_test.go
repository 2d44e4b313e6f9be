package timeline

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fanline/fanline/internal/platform/ids"
)

func FuzzDecodeTimeline(f *testing.F) {
	token := Token{1, 2, 3}
	sample := &Timeline{
		Stamp: Stamp{-1, 2, 3}, Sources: []ids.User{1, 300, 1 << 40}, Merged: []ids.User{300}, Hidden: []ids.User{},
		Entries: Entries{Floor: 7, Packed: ids.Pack[ids.Post](nil, 9, 8)},
	}
	view, entries := sample.encodeView(token), ids.Pack[ids.Post](token[:], 7, 9, 8)
	if diff := cmp.Diff(sample, decode(view, entries)); diff != "" {
		f.Fatal(diff)
	}
	f.Add(view, entries)
	f.Add(view[:len(view)-1], entries)
	f.Fuzz(func(t *testing.T, view, entries []byte) {
		if first := decode(view, entries); first != nil {
			if diff := cmp.Diff(first, decode(first.encodeView(Token(entries)), entries)); diff != "" {
				t.Error(diff)
			}
		}
	})
}
