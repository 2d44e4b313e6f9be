package timeline

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

func FuzzDecodeTimeline(f *testing.F) {
	sample := &Timeline{
		Stamp:   Stamp{Moment: pg.Moment{Epoch: -1, Tick: 4}, Version: 2, Change: 3},
		Sources: []ids.User{1, 300, 1 << 40}, Merged: []ids.User{300}, Hidden: []ids.User{},
		Entries: Entries{Floor: 7, Packed: ids.Pack[ids.Post](nil, 9, 8), token: token{1, 2, 3}},
	}
	whole := cmp.AllowUnexported(Entries{})
	view, entries := sample.encodeView(), sample.Entries.encode()
	if diff := cmp.Diff(sample, decode(view, entries), whole); diff != "" {
		f.Fatal(diff)
	}
	f.Add(view, entries)
	f.Add(view[:len(view)-1], entries)
	f.Fuzz(func(t *testing.T, view, entries []byte) {
		if first := decode(view, entries); first != nil {
			if diff := cmp.Diff(first, decode(first.encodeView(), entries), whole); diff != "" {
				t.Error(diff)
			}
		}
	})
}
