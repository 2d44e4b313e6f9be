package graph_test

import (
	"testing"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestHidingFreesTheNameAndForgettingEndsTheErasure(t *testing.T) {
	f := newFixture(t)
	f.Follow("bo", "ana", "cy")
	f.Follow("ana", "cy")
	rig.Must(t, f.add(graph.Mutes, "cy", "ana"))
	rig.Must(t, f.add(graph.Blocks, "ana", "di"))
	old := f.Number("ana")
	hidden := func() []ids.User {
		users, err := f.Graph.HiddenAs(f.Ctx, "ana")
		rig.Must(t, err)
		return users
	}

	rig.Must(t, f.Graph.Hide(f.Ctx, "ana"))
	_, err := f.Graph.User(f.Ctx, "ana")
	rig.Equal(t, "she is unknown", fault.Is(err, fault.NotFound), true)
	rig.Equal(t, "a follower's list", f.list(graph.Follows, "bo"), rig.List("cy"))
	rig.Equal(t, "awaiting a purge", hidden(), []ids.User{old})
	f.Follow("ana", "di")
	rig.Equal(t, "the name's next holder", f.user("ana"), graph.User{Number: f.Number("ana"), ID: "ana", Following: 1, Tier: graph.Push})

	for _, want := range []int{3, 1, 0} {
		removed, err := f.Graph.Detach(f.Ctx, old, 3)
		rig.Must(t, err)
		rig.Equal(t, "edges removed", removed, want)
	}
	rig.Equal(t, "others' counts", []int64{f.user("bo").Following, f.user("cy").Followers}, []int64{1, 1})
	rig.Must(t, f.Graph.Forget(f.Ctx, old))
	rig.Equal(t, "awaiting a purge at the end", hidden(), nil)
	rig.Equal(t, "the next holder's follows", f.list(graph.Follows, "ana"), rig.List("di"))
}

func TestErasingAnUnknownNameIsRemembered(t *testing.T) {
	f := newFixture(t)
	rig.Equal(t, "before", f.reader("ana").Erased.IsZero(), true)
	rig.Must(t, f.Graph.Hide(f.Ctx, "ana"))
	rig.Equal(t, "after", f.reader("ana").Erased.IsZero(), false)
	waiting, err := f.Graph.CountHidden(f.Ctx)
	rig.Must(t, err)
	rig.Equal(t, "purges owed", waiting, 0)
}
