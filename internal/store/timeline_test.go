package store

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fanline/fanline/internal/ids"
)

func FuzzDecodeTimeline(f *testing.F) {
	token := Token{1, 2, 3}
	sample := &Timeline{
		Stamp: Stamp{-1, 2, 3}, Sources: []ids.User{1, 300, 1 << 40}, Pulled: []ids.User{300}, Hidden: []ids.User{},
		Log: Log{Floor: 7, Packed: ids.Pack[ids.Post](nil, 9, 8)},
	}
	view, log := sample.encodeView(token), ids.Pack[ids.Post](token[:], 7, 9, 8)
	if diff := cmp.Diff(sample, decodeTimeline(view, log)); diff != "" {
		f.Fatal(diff)
	}
	f.Add(view, log)
	f.Add(view[:len(view)-1], log)
	f.Fuzz(func(t *testing.T, view, log []byte) {
		if first := decodeTimeline(view, log); first != nil {
			if diff := cmp.Diff(first, decodeTimeline(first.encodeView(Token(log)), log)); diff != "" {
				t.Error(diff)
			}
		}
	})
}
