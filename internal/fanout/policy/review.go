package policy

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// One review looks at no more than this many users, and stops after about this many edges.
const usersPerReview, edgesPerReview = 2000, 5000

type reader struct {
	ID               ids.User
	Reads            float64
	Pushed, Unpushed []byte // authors, packed
}

type author struct {
	ID        ids.User
	Posts     float64
	Followers int64
	Follows   int64   // in the whole graph
	MergeCost float64 `db:"-"`
}

// Review goes round the active readers, flipping the follows where that pays. It takes the next
// batch, and reports whether it paid well. Flips cost now and save
// later, so those that pay less wait for the next pass, which bounds their share of the CPU.
func (p *Policy) Review(ctx context.Context) (paid bool, err error) {
	pushes, pulls := p.metrics.AdaptiveFlips.WithLabelValues(string(graph.Push)), p.metrics.AdaptiveFlips.WithLabelValues(string(graph.Pull))
	if !p.opts.Adaptive {
		restored, err := p.graph.RestorePushes(ctx)
		return restored > 0, err
	}
	readers, err := p.nextReaders(ctx)
	if err != nil {
		return false, err
	}
	authors, err := p.authorsOf(ctx, readers)
	if err != nil {
		return false, err
	}
	var flips []graph.Flip
	var gained, spent float64
	for _, r := range readers {
		chosen, gain := choose(r, authors)
		spent += reviewCost * float64(len(r.Pushed)+len(r.Unpushed)) / 8
		if len(chosen) > 0 {
			flips, gained, spent = append(flips, chosen...), gained+gain, spent+RebuildPrice+flipCost*float64(len(chosen))
		}
	}
	if len(flips) == 0 {
		return false, nil
	}
	if err := p.graph.Flip(ctx, flips); err != nil {
		return false, err
	}
	for _, flip := range flips {
		if flip.Push {
			pushes.Inc()
		} else {
			pulls.Inc()
		}
	}
	return gained > hurryAbove*spent, nil
}

// choose decides first for the reader, whose edges together must pay for a rebuild, then for each edge.
func choose(r reader, authors map[ids.User]author) (flips []graph.Flip, gain float64) {
	for pushed, packed := range map[bool][]byte{true: r.Pushed, false: r.Unpushed} {
		for _, id := range ids.Unpack[ids.User](packed) {
			a, found := authors[id]
			if g := (Edge{Pushed: pushed, Reads: r.Reads, Posts: a.Posts, Followers: a.Followers, MergeCost: a.MergeCost}).Gain(); found && g > 0 {
				flips, gain = append(flips, graph.Flip{Follower: r.ID, Author: id, Push: !pushed}), gain+g
			}
		}
	}
	if gain <= RebuildPrice {
		return nil, 0
	}
	return flips, gain - RebuildPrice
}

// nextReaders moves the round on, passing over those who are inactive or still in their dwell time.
func (p *Policy) nextReaders(ctx context.Context) ([]reader, error) {
	if p.reviewed == nil { // start anywhere, or frequent restarts would keep a long round from its end
		const anywhere = "SELECT (random() * greatest(max(id) - $1, 0))::bigint FROM users"
		if err := p.db.QueryRow(ctx, anywhere, usersPerReview).Scan(&p.reviewed); err != nil {
			return nil, fmt.Errorf("start a round of reviews: %w", err)
		}
	}
	var due []int64
	err := p.db.QueryRow(ctx, `
		SELECT array_agg(id) FILTER (WHERE due), CASE WHEN max(id) < (SELECT max(id) FROM users) THEN max(id) ELSE 0 END FROM (
			SELECT id, due, sum(following * due::int) OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS edges FROM (
				SELECT id, following, active AND coalesce(flipped_at < now() - $2::interval, true) AS due
				FROM users WHERE id > $1 ORDER BY id LIMIT $3) page) counted
		WHERE coalesce(edges, 0) < $4`, *p.reviewed, p.opts.Dwell, usersPerReview, edgesPerReview).Scan(&due, p.reviewed)
	if err != nil {
		return nil, fmt.Errorf("pick readers to review: %w", err)
	}
	readers, err := pg.Query[reader](ctx, p.db, `
		SELECT id, coalesce((SELECT reads * `+decay+` FROM rates r WHERE user_id = id), 0), f.*
		FROM unnest($1::bigint[]) id, LATERAL (
			SELECT string_agg(int8send(author), '') FILTER (WHERE push), string_agg(int8send(author), '') FILTER (WHERE NOT push)
			FROM follows WHERE follower = id) f`, due)
	if err != nil {
		return nil, fmt.Errorf("read edges to review: %w", err)
	}
	return readers, nil
}

// authorsOf leaves out the pull tier, which overrides any choice made here.
func (p *Policy) authorsOf(ctx context.Context, readers []reader) (map[ids.User]author, error) {
	authors := map[ids.User]author{}
	for _, r := range readers {
		for _, id := range ids.Unpack[ids.User](slices.Concat(r.Pushed, r.Unpushed)) {
			authors[id] = author{}
		}
	}
	found, err := pg.Query[author](ctx, p.db, `
		SELECT id, coalesce((SELECT posts * `+decay+` FROM rates r WHERE user_id = id), 0),
			(SELECT coalesce(sum(followers), 0) FROM follower_counts WHERE author = id),
			(SELECT greatest(reltuples::bigint, pg_stat_get_live_tuples(oid)) FROM pg_class WHERE oid = 'follows'::regclass)
		FROM unnest($1::bigint[]) id WHERE NOT EXISTS (SELECT FROM tiers WHERE author = id AND pulled)`,
		ids.Ints(slices.Sorted(maps.Keys(authors))))
	if err != nil {
		return nil, fmt.Errorf("read authors' rates: %w", err)
	}
	clear(authors)
	for _, a := range found {
		a.MergeCost = MergePrice(a.Followers, a.Follows, p.opts.RecentSets)
		authors[a.ID] = a
	}
	return authors, nil
}
