package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/cursor"
	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/ids"
)

func (s *server) edgeRoutes() {
	relationRoutes[followPath](s, graph.Follows, "following", "{author}", "follow")
	relationRoutes[otherPath](s, graph.Mutes, "mutes", "{other}", "mute")
	relationRoutes[otherPath](s, graph.Blocks, "blocks", "{other}", "block")
	s.listRoute("followers", s.Graph.Followers)
	route(s, batched(op(http.MethodPost, "/v1/follows", "add-follows", "Add follows, all or none")), s.addFollows)
}

type followPath struct {
	From string `path:"user"`
	To   string `path:"author"`
}

type otherPath struct {
	From string `path:"user"`
	To   string `path:"other"`
}

type userRef struct {
	ID string `json:"id"`
}

func relationRoutes[P followPath | otherPath](s *server, rel graph.Relation, list, target, verb string) {
	path := "/v1/users/{user}/" + list + "/" + target
	route(s, op(http.MethodPut, path, verb, "Add a "+verb), func(ctx context.Context, in *P) (*struct{}, error) {
		return nil, s.addEdges(ctx, rel, "user", strings.Trim(target, "{}"), graph.Edge(*in))
	})
	route(s, op(http.MethodDelete, path, "un"+verb, "Remove a "+verb), func(ctx context.Context, in *P) (*struct{}, error) {
		return nil, s.Graph.Remove(ctx, rel, graph.Edge(*in))
	})
	route(s, op(http.MethodGet, path, "get-"+verb, "Check for a "+verb), func(ctx context.Context, in *P) (*reply[userRef], error) {
		found, err := s.Graph.Has(ctx, rel, graph.Edge(*in))
		if err == nil && !found {
			err = fault.New(fault.NotFound, "", "there is no such %s", verb)
		}
		return &reply[userRef]{userRef{graph.Edge(*in).To}}, err
	})
	s.listRoute(list, s.lister(rel))
}

// lister returns a page of the users tied to the named one.
type lister func(ctx context.Context, name string, after ids.User, limit int) ([]graph.Member, error)

func (s *server) lister(rel graph.Relation) lister {
	return func(ctx context.Context, name string, after ids.User, limit int) ([]graph.Member, error) {
		return s.Graph.List(ctx, rel, name, after, limit)
	}
}

type userPage struct {
	Items      []userRef `json:"items" nullable:"false"`
	NextCursor *string   `json:"next_cursor" doc:"Null at the end"`
}

func (s *server) listRoute(name string, list lister) {
	o := op(http.MethodGet, "/v1/users/{user}/"+name, "list-"+name, "List a user's "+name)
	route(s, o, func(ctx context.Context, in *PageQuery) (_ *reply[userPage], err error) {
		position := []int64{0}
		if in.Cursor != "" {
			if position, err = cursor.Decode(cursor.List, "cursor", in.Cursor, 1, 1); err != nil {
				return nil, err
			}
		}
		members, err := list(ctx, in.User, ids.User(position[0]), in.Limit+1)
		var page userPage
		if len(members) > in.Limit {
			members = members[:in.Limit]
			page.NextCursor = orNull(cursor.Encode(cursor.List, int64(members[in.Limit-1].Number)))
		}
		for _, member := range members {
			page.Items = append(page.Items, userRef{member.Name})
		}
		return &reply[userPage]{page}, err
	})
}

type follow struct {
	From string `json:"follower"`
	To   string `json:"author"`
}

type follows struct {
	Follows batchOf[follow] `json:"follows" maxItems:"1000" nullable:"false"`
}

func (s *server) addFollows(ctx context.Context, in *struct{ Body follows }) (*struct{}, error) {
	if len(in.Body.Follows) == 0 {
		return nil, emptyBatch("follows")
	}
	edges := make([]graph.Edge, len(in.Body.Follows))
	for i, f := range in.Body.Follows {
		edges[i] = graph.Edge(f)
	}
	return nil, inBatch("follows", s.addEdges(ctx, graph.Follows, "follower", "author", edges...))
}

// addEdges stores edges whose ends were given in the fields from and to.
func (s *server) addEdges(ctx context.Context, rel graph.Relation, from, to string, edges ...graph.Edge) error {
	for i, edge := range edges {
		if err := cmp.Or(s.Graph.CheckCreatable(ctx, from, edge.From), s.Graph.CheckCreatable(ctx, to, edge.To)); err != nil {
			return fault.At(i, err)
		}
	}
	return s.Graph.Add(ctx, rel, edges...)
}
