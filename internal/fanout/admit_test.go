package fanout

import (
	"slices"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/platform/ids"
)

func TestAdmit(t *testing.T) {
	t.Parallel()
	opts := Options{QueueDepth: 8, ChunkSize: 10}
	const stranger = 99 // has open chunks and no debt
	type open = map[ids.User]openChunks
	for _, c := range []struct {
		name      string
		debts     []debt // of authors 1, 2 and so on, for one post unless they name more
		open      open
		chunks    []int
		throttled int
	}{
		{name: "a lone author gets the whole depth", debts: []debt{{}}, chunks: []int{8}},
		{name: "two share it", debts: []debt{{}, {}}, chunks: []int{4, 4}},
		{name: "a share is at least two", debts: make([]debt, 5), chunks: []int{2, 2, 2, 2, 2}},
		{name: "open chunks count against the share", debts: []debt{{}}, open: open{1: {all: 5, healthy: 5}}, chunks: []int{3}},
		{name: "re-driven ones do not", debts: []debt{{}}, open: open{1: {all: 5}}, chunks: []int{8}},
		{
			name: "a full queue takes only a post's first chunk", debts: []debt{{}, {after: 7}},
			open: open{stranger: {all: 8, healthy: 8, notFirst: 8}}, chunks: []int{1, 0},
		},
		{name: "a full reserve takes nothing", debts: []debt{{}}, open: open{stranger: {all: reserve * 8}}, chunks: []int{0}},
		{
			name: "the last place goes to whoever was served longest ago", debts: []debt{{ahead: -time.Second}, {ahead: -time.Hour}},
			open: open{stranger: {all: reserve*8 - 1}}, chunks: []int{0, 1},
		},
		{name: "a rate buys a tenth of a second's chunks", debts: []debt{{rate: 450}}, chunks: []int{4}},
		{name: "half as many for two posts", debts: []debt{{rate: 450, posts: []ids.Post{1, 2}}}, chunks: []int{2}},
		{name: "the lowest rate still buys one", debts: []debt{{rate: 1}}, chunks: []int{1}},
		{name: "idleness saves nothing up", debts: []debt{{rate: 450, ahead: -time.Hour}}, chunks: []int{4}},
		{name: "an author who has spent ahead waits alone", debts: []debt{{rate: 450, ahead: budgetWindow}, {}}, chunks: []int{0, 4}, throttled: 1},
		{
			name: "so does one with a second's worth queued", debts: []debt{{rate: 20}},
			open: open{1: {all: 2, healthy: 2, deliveries: 20}}, chunks: []int{0}, throttled: 1,
		},
	} {
		var debts []*debt
		for i := range c.debts {
			owed := &c.debts[i]
			owed.author = ids.User(i + 1)
			if owed.posts == nil {
				owed.posts = []ids.Post{1}
			}
			debts = append(debts, owed)
		}
		throttled := admit(debts, c.open, opts)
		var chunks []int
		for _, owed := range c.debts {
			chunks = append(chunks, owed.chunks)
		}
		if !slices.Equal(chunks, c.chunks) || throttled != c.throttled {
			t.Errorf("%s: got chunks %v with %d throttled, want %v with %d", c.name, chunks, throttled, c.chunks, c.throttled)
		}
	}
}
