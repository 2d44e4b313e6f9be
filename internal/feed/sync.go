package feed

import (
	"context"
	"math"
	"slices"

	"github.com/fanline/fanline/internal/platform/cursor"
	"github.com/fanline/fanline/internal/platform/ids"
)

const (
	// maxBehind is how many new posts a client may be behind before it is told to reload.
	maxBehind = 1000
	// maxWindow is how many posts a sync point's checksum may cover.
	maxWindow = 10_000
	// MaxUnseen is the most that Unseen returns.
	MaxUnseen = maxBehind + maxWindow
)

// SyncPoint is how much of their feed a client has seen. A sync cursor is one, written out.
//
// Posts are not delivered in order, so between Settled and Through the client saw only some.
// seen is a checksum of those. If it matches all that the window holds, nothing was
// late and the client goes on from Through; if not, the window is sent again. A slow author
// therefore costs repeats only to those who follow them.
type SyncPoint struct {
	Settled, Through ids.Post
	seen             int64
	Edges            int64 // a checksum of whom the reader followed and hid
}

const syncValues = 4

func (p SyncPoint) values() []int64 {
	return []int64{int64(p.Settled), int64(p.Through), p.seen, p.Edges}
}

func syncPointOf(values []int64) SyncPoint {
	return SyncPoint{Settled: ids.Post(values[0]), Through: ids.Post(values[1]), seen: values[2], Edges: values[3]}
}

func (p SyncPoint) String() string { return cursor.Encode(cursor.Sync, p.values()...) }

// ParseSync reads the sync cursor given in field.
func ParseSync(field, text string) (SyncPoint, error) {
	values, err := cursor.Decode(cursor.Sync, field, text, syncValues, syncValues)
	if err != nil {
		return SyncPoint{}, err
	}
	point := syncPointOf(values)
	if point.Settled > point.Through {
		return SyncPoint{}, cursor.Invalid(field)
	}
	return point, nil
}

// Past is the point reached by being sent, in order, everything up to id.
func (p SyncPoint) Past(id ids.Post) SyncPoint {
	return SyncPoint{Settled: id, Through: max(p.Through, id), Edges: p.Edges}
}

// Present is the point of having seen everything.
func (r *Reading) Present() SyncPoint {
	newest := r.Snapshot.Position.Newest()
	edges := (checksum(r.View.Sources) + 3*checksum(r.View.Hidden)) & math.MaxInt64
	return SyncPoint{Settled: newest, Through: newest, Edges: edges}
}

// syncPoint is the point reached by reading this feed. Below the floor it came from Postgres, whole.
func (r *Reading) syncPoint(ctx context.Context) (p SyncPoint, err error) {
	p = r.Present()
	p.Settled = max(r.Snapshot.Settled(), r.floor())
	if p.Settled < p.Through {
		p.seen, err = r.shownSum(ctx, r.cached.newest(p.Settled, p.Through+1, maxWindow))
	}
	return p, err
}

// keepPromise makes a later page of a walk hold all that the first page's sync point counts as seen.
// That page may have come from Postgres, and so have counted posts that are still not delivered.
func (r *Reading) keepPromise(first SyncPoint) {
	if promised := min(first.Settled, r.Snapshot.Position.Newest()); promised > r.Snapshot.Settled() {
		r.cached.floor = max(r.cached.floor, promised)
	}
}

// Unseen returns, oldest first, the candidates that a client at from may have missed. None
// waits on delivery. If there are too many, it returns only the newest.
func (r *Reading) Unseen(ctx context.Context, from SyncPoint) (candidates []ids.Post, tooMany bool, err error) {
	newest := r.Snapshot.Position.Newest()
	if from.Through > newest { // from before a restore
		return nil, true, nil
	}
	if err := r.useUnsettled(ctx, from.Settled); err != nil {
		return nil, false, err
	}
	if candidates, tooMany, err = r.atMost(ctx, from.Through, newest, maxBehind); err != nil {
		return nil, false, err
	}
	if !tooMany {
		window, tooWide, err := r.atMost(ctx, from.Settled, from.Through, maxWindow)
		if err != nil {
			return nil, false, err
		}
		seen, err := r.shownSum(ctx, window)
		if err != nil {
			return nil, false, err
		}
		if seen != from.seen {
			candidates, tooMany = append(candidates, window...), tooWide
		}
	}
	slices.Reverse(candidates)
	return candidates, tooMany, nil
}

// atMost returns the candidates in (after, through], newest first, or says that there are more than
// limit. Only Postgres may say so, as the caches also hold muted and deleted posts.
func (r *Reading) atMost(ctx context.Context, after, through ids.Post, limit int) (candidates []ids.Post, tooMany bool, err error) {
	candidates, err = r.candidates(ctx, after, through+1, limit+1)
	if len(candidates) > limit && r.floor() < r.Snapshot.Position.Newest() {
		candidates, err = r.fromPostgres(ctx, after, through+1, limit+1)
	}
	return candidates, len(candidates) > limit, err
}

// shownSum is the checksum of the candidates that pass the rules, since a timeline may hold others.
func (r *Reading) shownSum(ctx context.Context, candidates []ids.Post) (int64, error) {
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
