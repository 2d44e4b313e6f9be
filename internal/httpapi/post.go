package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/publish"
)

// ByID addresses a post by its id.
type ByID struct {
	ID string `path:"id"`
}

// ByExternalID addresses a post by its author and their own id for it.
type ByExternalID struct {
	User       string `path:"user"`
	ExternalID string `path:"external_id"`
}

// Edit is the body of a PATCH.
type Edit struct{ Body postEdit }

type postEdit struct {
	Body *string        `json:"body,omitzero"`
	Data jsontext.Value `json:"data,omitzero" nullable:"true" doc:"Replaces the whole object; null removes it"`
}

type (
	viewByID struct {
		ByID
		ViewerQuery
	}
	viewByExternalID struct {
		ByExternalID
		ViewerQuery
	}
	editByID struct {
		ByID
		Edit
	}
	editByExternalID struct {
		ByExternalID
		Edit
	}
)

type address interface {
	locate(context.Context, PostFinder) (ids.Post, error)
	delete(context.Context, *publish.Service) error
}

type viewing interface {
	address
	viewer() string
}

type editing interface {
	address
	edit() postEdit
}

func (a ByID) locate(context.Context, PostFinder) (ids.Post, error) {
	return ids.ParsePost("id", a.ID)
}

func (a ByExternalID) locate(ctx context.Context, posts PostFinder) (ids.Post, error) {
	return posts.Find(ctx, a.User, a.ExternalID)
}

func (a ByID) delete(ctx context.Context, posts *publish.Service) error {
	id, err := ids.ParsePost("id", a.ID)
	if err != nil {
		return err
	}
	return posts.Delete(ctx, id)
}

func (a ByExternalID) delete(ctx context.Context, posts *publish.Service) error {
	return posts.DeleteExternal(ctx, a.User, a.ExternalID)
}

func (e Edit) edit() postEdit { return e.Body }

func (v ViewerQuery) viewer() string { return v.Viewer }

func (s *server) onePostRoutes() {
	addressedRoutes[ByID, viewByID, editByID](s, "/v1/posts/{id}", "post")
	addressedRoutes[ByExternalID, viewByExternalID, editByExternalID](s, "/v1/users/{user}/posts/{external_id}", "post-by-external-id")
}

// addressedRoutes registers GET, PATCH and DELETE for one way of addressing a post.
func addressedRoutes[A address, V viewing, E editing](s *server, path, name string) {
	route(s, answering[post](s, op(http.MethodGet, path, "get-"+name, "Get a post")), func(ctx context.Context, in *V) (*huma.StreamResponse, error) {
		id, err := (*in).locate(ctx, s.Posts)
		if err != nil {
			return nil, err
		}
		found, err := s.Feed.Post(ctx, accessOf(ctx, (*in).viewer()), id)
		if err != nil {
			return nil, err
		}
		return s.show(ctx, onePost(found))
	})
	edit := answering[post](s, op(http.MethodPatch, path, "edit-"+name, "Replace a post's body or data"))
	route(s, edit, func(ctx context.Context, in *E) (*huma.StreamResponse, error) {
		id, err := (*in).locate(ctx, s.Posts)
		if err != nil {
			return nil, err
		}
		edited, err := s.Publish.Edit(ctx, id, (*in).edit().Body, (*in).edit().Data)
		return confirm(http.StatusOK, onePost(edited)), err
	})
	route(s, op(http.MethodDelete, path, "delete-"+name, "Delete a post"), func(ctx context.Context, in *A) (*struct{}, error) {
		return nil, (*in).delete(ctx, s.Publish)
	})
}
