package graph_test

import (
	"math"
	"testing"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// fixture is a graph in a database of its own. Its methods take users by name.
type fixture struct{ rig.Manual }

func newFixture(t *testing.T, tune ...func(*config.Config)) fixture {
	t.Helper()
	t.Parallel()
	return fixture{rig.New(t, tune...).Manual()}
}

func (f fixture) add(rel graph.Relation, from string, to ...string) error {
	var edges []graph.Edge
	for _, other := range to {
		edges = append(edges, graph.Edge{From: from, To: other})
	}
	return f.Graph.Add(f.Ctx, rel, edges...)
}

func (f fixture) remove(rel graph.Relation, from, to string) error {
	return f.Graph.Remove(f.Ctx, rel, graph.Edge{From: from, To: to})
}

func (f fixture) user(name string) graph.User {
	f.T.Helper()
	user, err := f.Graph.User(f.Ctx, name)
	rig.Must(f.T, err)
	return user
}

func (f fixture) reader(name string) graph.Reader {
	f.T.Helper()
	readers, err := f.Graph.Readers(f.Ctx, rig.List(name))
	rig.Must(f.T, err)
	return readers[0]
}

func (f fixture) view(name string) graph.View {
	f.T.Helper()
	view, err := f.Graph.View(f.Ctx, f.DB, f.reader(name), math.MaxInt64)
	rig.Must(f.T, err)
	return view
}

func (f fixture) numbers(names ...string) (users []ids.User) {
	for _, name := range names {
		users = append(users, f.Number(name))
	}
	return users
}

func (f fixture) touch(names ...string) {
	f.T.Helper()
	rig.Must(f.T, f.Graph.Touch(f.Ctx, f.numbers(names...)...))
}

// list returns the names of all whom a user follows, mutes or blocks.
func (f fixture) list(rel graph.Relation, name string) []string {
	f.T.Helper()
	members, err := f.Graph.List(f.Ctx, rel, name, 0, 100)
	rig.Must(f.T, err)
	return namesOf(members)
}

func namesOf(members []graph.Member) (names []string) {
	for _, member := range members {
		names = append(names, member.Name)
	}
	return names
}
