package timeline_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store/timeline"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func build(t *testing.T, sys *app.System, feed ids.Feed, posts ...ids.Post) {
	t.Helper()
	empty, err := sys.Timelines.Begin(t.Context(), feed)
	rig.Must(t, err)
	rig.Must(t, sys.Timelines.Fill(t.Context(), feed, empty, timeline.Timeline{Entries: timeline.Entries{Packed: ids.Pack(nil, posts...)}}))
}

func push(t *testing.T, sys *app.System, feed ids.Feed, posts ...ids.Post) {
	t.Helper()
	rig.Must(t, sys.Timelines.Push(t.Context(), []timeline.Push{{Feed: feed, Posts: ids.Pack(nil, posts...)}}))
}

func TestAGrowingTimelineStaysCompleteAboveItsFloorAndSmall(t *testing.T) {
	t.Parallel()
	sys := rig.New(t).Open()
	build(t, sys, 1)
	var all []ids.Post
	for i := range ids.Post(2000) {
		id := 1<<61 + i ^ 5 // out of order, and too close together for a double
		all = append(all, id)
		push(t, sys, 1, id)
		if size := sys.QueueRedis.MemoryUsage(t.Context(), "fl1:{1}t1").Val(); size == 0 || size > 8300 {
			t.Fatalf("after %d posts the timeline takes %d bytes, want up to 8300", i+1, size)
		}
	}
	got, err := sys.Timelines.Get(t.Context(), 1)
	rig.Must(t, err)
	above := slices.DeleteFunc(all, func(id ids.Post) bool { return id <= got.Entries.Floor })
	if len(above) < 790 || slices.ContainsFunc(above, func(id ids.Post) bool { return !slices.Contains(got.Entries.IDs(), id) }) {
		t.Errorf("%d posts are above the floor and the timeline has %d; want about 800, all present", len(above), len(got.Entries.IDs()))
	}
}

func TestAPushLeavesNoStrayOrShortTimeline(t *testing.T) {
	t.Parallel()
	sys := rig.New(t).Open()
	keys := func() []string { return sys.QueueRedis.Keys(t.Context(), "fl1:*t[0-9]*").Val() }
	push(t, sys, 1, 10)
	rig.Must(t, sys.QueueRedis.RPush(t.Context(), "fl1:{2}t2", "foreign").Err())
	push(t, sys, 2, 10)
	build(t, sys, 3, 5)
	if got := keys(); len(got) != 1 {
		t.Fatalf("timelines are %v, want only the built one", got)
	}
	rig.Must(t, sys.QueueRedis.ConfigSet(t.Context(), "maxmemory", "1").Err())
	push(t, sys, 3, 10)
	if got := keys(); len(got) != 0 {
		t.Errorf("a full Redis kept %v, which lacks a post", got)
	}
}

// The first patch may have taken out an entry that the second counts on, and left the start alone.
func TestOnlyOneOfTwoPatchesOfATimelineIsStored(t *testing.T) {
	t.Parallel()
	sys := rig.New(t).Open()
	build(t, sys, 1, 5)
	read := func() timeline.Timeline {
		found, err := sys.Timelines.Get(t.Context(), 1)
		rig.Must(t, err)
		return *found
	}
	early := read()
	push(t, sys, 1, 6)
	late := read()
	push(t, sys, 1, 7)
	rig.Must(t, sys.Timelines.Fill(t.Context(), 1, late.Entries, early))
	rig.Equal(t, "entries", read().Entries.IDs(), []ids.Post{5, 7})
	rig.Equal(t, "the second is refused", errors.Is(sys.Timelines.Fill(t.Context(), 1, early.Entries, early), timeline.ErrOvertaken), true)
}
