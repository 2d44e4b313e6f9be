package fanout

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/fanline/fanline/internal/config"
	"github.com/fanline/fanline/internal/ids"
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

// lane is an author's oldest waiting posts, all owed to the followers above After.
type lane struct {
	Author, After ids.User
	Posts         []ids.Post
	More          bool // other posts wait behind these
	Since         ids.Post
	Trace         string
	Ahead         time.Duration // how far their spending runs ahead of the clock
	Rate          int           // deliveries a second; 0 is unlimited

	allowance int // deliveries granted by admit
	chunks    int // chunks granted by admit
}

// inFlight is an author's open chunks. Only open counts those that were re-driven, so a job that
// always fails holds up nobody.
type inFlight struct {
	open, chunks, sequels, deliveries int
}

// admit decides how much each lane may send now. Whatever is refused waits in Postgres, holding
// no worker slot, so a throttled or busy author delays nobody else.
func admit(lanes []*lane, load map[ids.User]inFlight, cfg config.Config) (admitted []*lane, throttled int) {
	room, sequelRoom := reserve*cfg.QueueDepth, cfg.QueueDepth
	for _, f := range load {
		room, sequelRoom = room-f.open, sequelRoom-f.sequels
	}
	share := max(2, cfg.QueueDepth/max(1, len(lanes))) // one running and one to follow it
	// Those served longest ago go first.
	for _, l := range slices.SortedFunc(slices.Values(lanes), func(a, b *lane) int { return cmp.Compare(a.Ahead, b.Ahead) }) {
		busy := load[l.Author]
		l.allowance = math.MaxInt
		if l.Rate > 0 {
			// No more than a second's worth is ever queued, so an outage does not end in a flood.
			if l.Ahead > budgetWindow/2 || busy.deliveries >= l.Rate {
				throttled++
				continue
			}
			l.allowance = min(l.Rate-busy.deliveries, int(float64(l.Rate)*(budgetWindow-max(l.Ahead, 0)).Seconds()))
		}
		first := 0
		if l.After == 0 {
			first = 1
		}
		l.chunks = min(room, max(sequelRoom, 0)+first, share-busy.chunks, max(1, l.allowance/(len(l.Posts)*cfg.ChunkSize)))
		if l.chunks > 0 {
			room, sequelRoom = room-l.chunks, sequelRoom-(l.chunks-first)
			admitted = append(admitted, l)
		}
	}
	return admitted, throttled
}

// affordable returns the posts that the allowance covers for so many followers, and always one.
func (l *lane) affordable(followers int) []ids.Post {
	return l.Posts[:min(len(l.Posts), max(1, l.allowance/max(1, followers)))]
}

// cost is the seconds of the author's rate that the deliveries use.
func (l *lane) cost(deliveries int) float64 {
	if l.Rate == 0 {
		return 0
	}
	return float64(deliveries) / float64(l.Rate)
}
