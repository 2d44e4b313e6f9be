package fanout

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/fanline/fanline/internal/platform/ids"
)

const (
	// postsPerJob is how many of an author's waiting posts may travel together, as one append per follower.
	postsPerJob = 32
	// budgetWindow is how far ahead of the clock an author may spend their rate.
	budgetWindow = 100 * time.Millisecond
	// reserve multiplies the queue depth for the first chunk of each post, which for most posts is
	// the only one. That lets small authors pass a backlog.
	reserve = 16
)

// debt is an author's oldest posts in the outbox, all owed to the feeds above after.
type debt struct {
	author ids.User
	after  ids.Feed
	posts  []ids.Post
	more   bool // other posts wait behind these
	since  ids.Post
	trace  string
	ahead  time.Duration // how far the author's spending runs ahead of the clock
	rate   int           // deliveries a second; 0 is unlimited

	// What admit grants.
	deliveries, chunks int
}

// openChunks counts an author's. Only all includes those that were re-driven, so that a job which
// always fails holds up nobody.
type openChunks struct {
	all        int
	healthy    int
	notFirst   int // of the healthy ones, those that are not a post's first
	deliveries int // in the healthy ones
}

// admit decides how much of each debt may be queued now. Whatever is refused waits in Postgres,
// holding no worker slot, so a throttled or busy author delays nobody else.
func admit(debts []*debt, open map[ids.User]openChunks, opts Options) (throttled int) {
	room, roomPastFirst := reserve*opts.QueueDepth, opts.QueueDepth
	for _, o := range open {
		room -= o.all
		roomPastFirst -= o.notFirst
	}
	share := max(2, opts.QueueDepth/max(1, len(debts))) // one running and one to follow it
	// Those served longest ago go first.
	slices.SortFunc(debts, func(a, b *debt) int { return cmp.Compare(a.ahead, b.ahead) })
	for _, d := range debts {
		busy := open[d.author]
		d.deliveries = d.allowance(busy)
		if d.deliveries == 0 {
			throttled++
			continue
		}
		first := 0
		if d.after == 0 {
			first = 1
		}
		affordable := max(1, d.deliveries/(len(d.posts)*opts.ChunkSize))
		d.chunks = max(0, min(room, max(roomPastFirst, 0)+first, share-busy.healthy, affordable))
		if d.chunks > 0 {
			room -= d.chunks
			roomPastFirst -= d.chunks - first
		}
	}
	return throttled
}

// allowance is the deliveries that the author's rate permits now. No more than a second's worth is
// ever queued, so that an outage does not end in a flood.
func (d *debt) allowance(busy openChunks) int {
	switch {
	case d.rate == 0:
		return math.MaxInt
	case d.ahead > budgetWindow/2 || busy.deliveries >= d.rate:
		return 0
	}
	unspent := int(float64(d.rate) * (budgetWindow - max(d.ahead, 0)).Seconds())
	return max(1, min(d.rate-busy.deliveries, unspent))
}

// affordablePosts returns the posts that the granted deliveries cover for so many followers, and always one.
func (d *debt) affordablePosts(followers int) []ids.Post {
	return d.posts[:min(len(d.posts), max(1, d.deliveries/max(1, followers)))]
}
