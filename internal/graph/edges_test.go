package graph_test

import (
	"fmt"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestCountsIgnoreRepeatsAndMissingEdges(t *testing.T) {
	f := newFixture(t)
	counts := func() []int64 { return []int64{f.user("bo").Following, f.user("ana").Followers} }
	rig.Must(t, f.add(graph.Follows, "bo", "ana", "cy", "ana"))
	rig.Must(t, f.add(graph.Follows, "bo", "ana"))
	rig.Must(t, f.add(graph.Follows, "cy", "ana"))
	rig.Must(t, f.add(graph.Mutes, "bo", "ana"))
	rig.Equal(t, "after adding", counts(), []int64{2, 2})
	for _, author := range rig.List("ana", "ana", "unknown") {
		rig.Must(t, f.remove(graph.Follows, "bo", author))
	}
	rig.Equal(t, "after removing", counts(), []int64{1, 1})
	rig.Equal(t, "the user that only a removal named", f.Number("unknown"), 0)
}

func TestCountsHoldUnderConcurrentWrites(t *testing.T) {
	f := newFixture(t)
	const fans = 20
	var writers errgroup.Group
	for n := range 2 * fans { // each follow is sent twice
		writers.Go(func() error { return f.add(graph.Follows, fmt.Sprint("fan ", n%fans), "ana", "bo") })
	}
	rig.Must(t, writers.Wait())
	for n := range fans { // and half are removed, twice
		writers.Go(func() error { return f.remove(graph.Follows, fmt.Sprint("fan ", n/2), "ana") })
	}
	rig.Must(t, writers.Wait())
	rig.Equal(t, "followers", []int64{f.user("ana").Followers, f.user("bo").Followers}, []int64{fans / 2, fans})
}

func TestABatchPastALimitIsRefusedWhole(t *testing.T) {
	f := newFixture(t, func(c *config.Config) { c.MaxFollowing = 2 })
	rig.Must(t, f.add(graph.Follows, "bo", "a"))
	rig.Equal(t, "three follows are refused", fault.Is(f.add(graph.Follows, "bo", "b", "c"), fault.Invalid), true)
	rig.Equal(t, "follows", f.list(graph.Follows, "bo"), rig.List("a"))
	rig.Must(t, f.add(graph.Follows, "bo", "a", "b")) // a repeat takes no room

	rig.Must(t, f.add(graph.Mutes, "bo", "x"))
	rig.Must(t, f.add(graph.Blocks, "bo", "y"))
	rig.Equal(t, "mutes and blocks share a limit", fault.Is(f.add(graph.Mutes, "bo", "z"), fault.Invalid), true)
	rig.Must(t, f.remove(graph.Blocks, "bo", "y"))
	rig.Must(t, f.add(graph.Mutes, "bo", "z"))
}

func TestAVersionRisesExactlyWhenTheReadersViewMayChange(t *testing.T) {
	f := newFixture(t)
	f.Follow("cy", "ana", "bo")
	for _, step := range []struct {
		name   string
		change func() error
		rises  []string
	}{
		{"follow", func() error { return f.add(graph.Follows, "bo", "ana") }, rig.List("bo")},
		{"repeated follow", func() error { return f.add(graph.Follows, "bo", "ana") }, nil},
		{"unfollow", func() error { return f.remove(graph.Follows, "bo", "ana") }, rig.List("bo")},
		{"repeated unfollow", func() error { return f.remove(graph.Follows, "bo", "ana") }, nil},
		{"mute", func() error { return f.add(graph.Mutes, "bo", "ana") }, rig.List("bo")},
		{"unmute", func() error { return f.remove(graph.Mutes, "bo", "ana") }, rig.List("bo")},
		{"block", func() error { return f.add(graph.Blocks, "bo", "ana") }, rig.List("ana", "bo")},
		{"unblock", func() error { return f.remove(graph.Blocks, "bo", "ana") }, rig.List("ana", "bo")},
		{"return", func() error { return f.Graph.Touch(f.Ctx, f.Number("cy")) }, rig.List("cy")},
		{"further visit", func() error { return f.Graph.Touch(f.Ctx, f.Number("cy")) }, nil},
	} {
		users, before := rig.List("ana", "bo", "cy"), map[string]int64{}
		for _, user := range users {
			before[user] = f.reader(user).Version
		}
		rig.Must(t, step.change())
		rose := slices.DeleteFunc(users, func(user string) bool { return f.reader(user).Version <= before[user] })
		rig.Equal(t, step.name, rose, step.rises)
	}
}

func TestABlockEndsAndBarsFollowsBothWays(t *testing.T) {
	f := newFixture(t)
	f.Follow("ana", "bo", "cy")
	f.Follow("bo", "ana")
	rig.Must(t, f.add(graph.Blocks, "ana", "bo"))
	rig.Equal(t, "follows", [][]string{f.list(graph.Follows, "ana"), f.list(graph.Follows, "bo")}, [][]string{{"cy"}, nil})
	rig.Equal(t, "followers", []int64{f.user("ana").Followers, f.user("bo").Followers}, []int64{0, 0})
	for reader, other := range map[string]string{"ana": "bo", "bo": "ana"} {
		rig.Equal(t, "hidden from "+reader, f.view(reader).Hidden, f.numbers(other))
		rig.Equal(t, reader+"'s follow is refused", fault.Is(f.add(graph.Follows, reader, "di", other), fault.Conflict), true)
	}
	rig.Must(t, f.remove(graph.Blocks, "ana", "bo"))
	rig.Equal(t, "follows after the unblock", f.list(graph.Follows, "ana"), rig.List("cy"))
	f.Follow("bo", "ana")
	rig.Equal(t, "a block of oneself is refused", fault.Is(f.add(graph.Blocks, "ana", "ana"), fault.Invalid), true)
}

func TestAMuteHidesASourceAndKeepsTheFollow(t *testing.T) {
	f := newFixture(t)
	f.Follow("bo", "ana", "cy")
	rig.Must(t, f.add(graph.Mutes, "bo", "ana"))
	rig.Equal(t, "sources", f.view("bo").Sources, f.numbers("cy"))
	rig.Equal(t, "hidden from the muted user", f.view("ana").Hidden, nil)
	rig.Equal(t, "follows", f.list(graph.Follows, "bo"), rig.List("ana", "cy"))
}

func TestFollowersPageInOrderWhetherPushedOrNot(t *testing.T) {
	f := newFixture(t)
	fans := rig.List("e", "d", "c", "b", "a")
	for _, fan := range fans {
		f.Follow(fan, "star")
	}
	f.touch("d", "a")
	var pages [][]string
	for after := ids.User(0); ; {
		page, err := f.Graph.Followers(f.Ctx, "star", after, 2)
		rig.Must(t, err)
		if len(page) == 0 {
			break
		}
		pages, after = append(pages, namesOf(page)), page[len(page)-1].Number
	}
	rig.Equal(t, "pages", pages, [][]string{fans[:2], fans[2:4], fans[4:]})
}
