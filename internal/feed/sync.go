package feed

import (
	"context"
	"math"
	"slices"

	"github.com/fanline/fanline/internal/cursor"
	"github.com/fanline/fanline/internal/ids"
)

// syncPoint is how much of their feed a client has seen.
//
// Posts are not delivered in order, so between settled and through the client saw only some.
// seen is a checksum of those. If it matches all that the window holds, nothing was
// late and the client goes on from through; if not, the window is sent again. A slow author
// therefore costs repeats only to those who follow them.
type syncPoint struct {
	settled, through ids.Post
	seen             int64
	edges            int64 // a checksum of whom the reader followed and hid
}

const syncValues = 4

func (p syncPoint) values() []int64 {
	return []int64{int64(p.settled), int64(p.through), p.seen, p.edges}
}

func (p syncPoint) String() string { return cursor.Encode(cursor.Sync, p.values()...) }

func parseSync(field, text string) (syncPoint, error) {
	v, err := cursor.Decode(cursor.Sync, field, text, syncValues, syncValues)
	if err != nil || v[0] > v[1] {
		return syncPoint{}, cursor.Invalid(field)
	}
	return syncPoint{ids.Post(v[0]), ids.Post(v[1]), v[2], v[3]}, nil
}

// past is the point reached by being sent, in order, everything up to id.
func (p syncPoint) past(id ids.Post) syncPoint {
	return syncPoint{settled: id, through: max(p.through, id), edges: p.edges}
}

// present is the point of having seen everything.
func (r *reading) present() syncPoint {
	return syncPoint{settled: r.Newest, through: r.Newest, edges: r.edges()}
}

// sync is the point reached by reading this feed. Below the floor it came from Postgres, whole.
func (r *reading) sync(ctx context.Context) (p syncPoint, err error) {
	p = r.present()
	if p.settled = max(r.Settled, r.floor); p.settled == p.through {
		return p, nil
	}
	p.seen, err = r.shownSum(ctx, r.newest(p.settled, p.through+1, maxHidden))
	return p, err
}

// shownSum is the checksum of the candidates that pass the rules, since a log may hold others.
func (r *reading) shownSum(ctx context.Context, candidates []ids.Post) (int64, error) {
	var shown []ids.Post
	for some := range slices.Chunk(candidates, postsAtOnce) {
		items, err := r.admitted(ctx, some)
		if err != nil {
			return 0, err
		}
		for _, item := range items {
			shown = append(shown, item.ID)
		}
	}
	return checksum(shown), nil
}

func (r *reading) edges() int64 { return (checksum(r.sources) + 3*checksum(r.hidden)) & math.MaxInt64 }

// checksum is the same for any order of the set, and 0 for an empty one.
func checksum[T ~int64](set []T) int64 {
	var sum uint64
	for _, id := range set {
		x := uint64(id)
		x = (x ^ x>>30) * 0xbf58476d1ce4e5b9 // the SplitMix64 mixer
		x = (x ^ x>>27) * 0x94d049bb133111eb
		sum += x ^ x>>31
	}
	return int64(sum >> 1)
}
