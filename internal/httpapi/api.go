// Package httpapi is the HTTP interface: routes, authentication, limits and problem documents.
package httpapi

import (
	"context"
	"net/http"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/feed/live"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/ops"
	"github.com/fanline/fanline/internal/platform/auth"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/metrics"
	"github.com/fanline/fanline/internal/publish"
)

// Options are the API's settings.
type Options struct {
	APIKeys, TokenSecrets, CORSOrigins []string
	MaxStreams, MaxUserStreams         int
	Version                            string
}

// Deps is what the routes act on.
type Deps struct {
	Graph   *graph.Graph
	Posts   PostFinder
	Publish *publish.Service
	Feed    *feed.Service
	Live    *live.Service
	Ops     *ops.Ops
	Metrics *metrics.Set
	Log     *zap.Logger
}

// PostFinder is the part of store.Posts that the routes use. Every write goes through Publish.
type PostFinder interface {
	Find(ctx context.Context, author, externalID string) (ids.Post, error)
	Naming(ctx context.Context, user ids.User, yield func(post []byte) error) error
}

type server struct {
	Deps
	*http.ServeMux
	opts    Options
	api     huma.API
	keys    auth.Keys
	closing context.Context
	limits  limits
}

// New returns the API's routes. Open streams end when closing does.
func New(closing context.Context, deps Deps, opts Options) Router {
	s := &server{
		Deps: deps, ServeMux: http.NewServeMux(), opts: opts, keys: auth.NewKeys(opts.APIKeys), closing: closing,
		limits: newLimits(opts),
	}
	cfg := huma.DefaultConfig("Fanline", opts.Version)
	cfg.DocsPath, cfg.SchemasPath, cfg.CreateHooks = "", "", nil
	cfg.Formats = map[string]huma.Format{"application/json": jsonFormat, "json": jsonFormat}
	cfg.Transformers = []huma.Transformer{explainValidation}
	cfg.Components.SecuritySchemes = map[string]*huma.SecurityScheme{
		"bearer": {Type: "http", Scheme: "bearer", Description: "An API key or, on a user's own home routes, their token"},
	}
	cfg.Security = []map[string][]string{{"bearer": {}}}
	cfg.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[ids.Post](), reflect.TypeFor[string]())
	cfg.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[jsontext.Value](), reflect.TypeFor[jsonObject]())
	s.api = huma.NewAPI(cfg, adapter{s})

	s.postRoutes()
	s.homeRoutes()
	s.streamRoute()
	s.edgeRoutes()
	s.userRoutes()
	s.statusRoute()
	letAnswersGrow(s.api.OpenAPI())
	s.HandleFunc("/", s.unrouted)
	return Router{s.ServeMux}
}

// route registers a handler, turning its errors into problem documents.
func route[In, Out any](s *server, op huma.Operation, handle func(context.Context, *In) (*Out, error)) {
	op.SkipValidateBody = true // the strict decoder and the store's checks do it in one pass
	if op.MaxBodyBytes == 0 {
		op.MaxBodyBytes, op.BodyReadTimeout = maxBodyBytes, requestTimeout
	}
	if op.Responses != nil { // huma describes errors only where a route lists no responses of its own
		schema := s.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[huma.ErrorModel](), true, "")
		op.Responses["default"] = &huma.Response{Description: "Error", Content: map[string]*huma.MediaType{"application/problem+json": {Schema: schema}}}
	}
	huma.Register(s.api, op, func(ctx context.Context, in *In) (*Out, error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, s.problem(ctx, err)
		}
		return out, nil
	})
}

func op(method, path, id, summary string) huma.Operation {
	return huma.Operation{Method: method, Path: path, OperationID: id, Summary: summary}
}

// reply is a response with a JSON body.
type reply[T any] struct{ Body T }
