package graph_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func (f fixture) cut(cut graph.Cut, size int) (ranges []graph.Slice) {
	f.T.Helper()
	rig.Must(f.T, pgx.BeginFunc(f.Ctx, f.DB, func(tx pgx.Tx) error {
		cuts, err := f.Graph.Cut(f.Ctx, tx, []graph.Cut{cut}, size)
		if err == nil {
			ranges = cuts[0]
		}
		return err
	}))
	return ranges
}

func (f fixture) feedsIn(ranges ...graph.Range) [][]ids.Feed {
	f.T.Helper()
	feeds, err := f.Graph.FeedsIn(f.Ctx, ranges)
	rig.Must(f.T, err)
	return feeds
}

func (f fixture) feeds(names ...string) (feeds []ids.Feed) {
	for _, user := range f.numbers(names...) {
		feeds = append(feeds, graph.HomeOf(user))
	}
	return feeds
}

func TestCutsCoverEveryPushedFollowerOnce(t *testing.T) {
	f := newFixture(t)
	f.Join("star", "a", "b")
	f.Follow("inactive", "star")
	f.Join("star", "c", "d", "e", "f")
	all := f.feeds("a", "b", "c", "d", "e", "f")
	for size := 1; size <= len(all)+1; size++ {
		for atOnce := 1; atOnce <= 3; atOnce++ {
			var chunks [][]ids.Feed
			for after := ids.Feed(0); after != ids.MaxFeed; {
				ranges := f.cut(graph.Cut{Author: f.Number("star"), After: after, Ranges: atOnce}, size)
				rig.Equal(t, "from one range to as many as were asked for", len(ranges) >= 1 && len(ranges) <= atOnce, true)
				for _, r := range ranges {
					feeds := f.feedsIn(r.Range)[0]
					rig.Equal(t, "a range's start", r.After, after)
					rig.Equal(t, "a range's count", r.Followers, len(feeds))
					chunks, after = append(chunks, feeds), r.Through
				}
			}
			rig.Equal(t, fmt.Sprintf("chunks of %d, %d at once", size, atOnce), chunks, slices.Collect(slices.Chunk(all, size)))
		}
	}
}

func TestAnAuthorWithNoFollowersHasOneEmptyRange(t *testing.T) {
	f := newFixture(t)
	f.Follow("ana", "bo")
	ana := f.Number("ana")
	rig.Equal(t, "ranges", f.cut(graph.Cut{Author: ana, Ranges: 3}, 2), []graph.Slice{{Range: graph.Range{Author: ana, Through: ids.MaxFeed}}})
}

func TestChangesAfterACutMoveNoFeedToAnotherRange(t *testing.T) {
	f := newFixture(t)
	f.Join("star", "a", "b", "c", "d")
	ranges := f.cut(graph.Cut{Author: f.Number("star"), Ranges: 2}, 2)
	rig.Must(t, f.remove(graph.Follows, "a", "star"))
	f.Join("star", "newcomer")
	rig.Equal(t, "feeds", f.feedsIn(ranges[0].Range, ranges[1].Range), [][]ids.Feed{f.feeds("b"), f.feeds("c", "d", "newcomer")})
}
