package httpapi

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/share"
)

func (s *server) userRoutes() {
	route(s, op(http.MethodGet, "/v1/users/{user}", "get-user", "Get a user's counts, tier and activity"), s.getUser)
	route(s, answering[userExport](s, op(http.MethodGet, exportPath, "export-user", "Get all that is stored about a user")), s.exportUser)
	erase := op(http.MethodDelete, "/v1/users/{user}", "erase-user", "Hide a user at once, and purge their data")
	erase.Responses = map[string]*huma.Response{"202": {Description: "Hidden; the purge goes on"}}
	route(s, erase, s.eraseUser)
}

func (s *server) getUser(ctx context.Context, in *UserPath) (*reply[graph.User], error) {
	user, err := s.Graph.User(ctx, in.User)
	return &reply[graph.User]{user}, err
}

type bareStatus struct{ Status int }

func (s *server) eraseUser(ctx context.Context, in *UserPath) (*bareStatus, error) {
	done, err := s.Ops.Erase(ctx, in.User)
	if done {
		return &bareStatus{http.StatusNoContent}, err
	}
	return &bareStatus{http.StatusAccepted}, err
}

// userExport is the schema of what writeExport streams.
type userExport struct {
	User      graph.User `json:"user"`
	Marker    *string    `json:"marker"`
	Following []string   `json:"following" nullable:"false"`
	Followers []string   `json:"followers" nullable:"false"`
	Mutes     []string   `json:"mutes" nullable:"false"`
	Blocks    []string   `json:"blocks" nullable:"false"`
	Posts     []post     `json:"posts" nullable:"false" doc:"As author or actor"`
}

func (s *server) exportUser(ctx context.Context, in *UserPath) (*huma.StreamResponse, error) {
	user, err := s.Graph.User(ctx, in.User)
	if err != nil {
		return nil, err
	}
	at, err := s.Live.Marker(ctx, accessOf(ctx, in.User))
	if err != nil {
		return nil, err
	}
	hold, err := s.limits.exports.Take(ctx, share.HolderOf(ctx), 1)
	return &huma.StreamResponse{Body: func(hc huma.Context) {
		defer hold.Release()
		_, w := humago.Unwrap(hc)
		w.Header().Set("Content-Type", "application/json")
		out := exportWriter{enc: jsontext.NewEncoder(patientWriter{w}, jsontext.PreserveRawStrings(true))}
		if s.writeExport(ctx, &out, user, at); out.err != nil {
			s.logFor(ctx).Warn("export cut short", zap.Error(out.err))
			panic(http.ErrAbortHandler) // so that the client cannot take a part for the whole
		}
	}}, err
}

func (s *server) writeExport(ctx context.Context, out *exportWriter, user graph.User, marker string) {
	out.tokens(jsontext.BeginObject, jsontext.String("user"))
	out.check(json.MarshalEncode(out.enc, user))
	out.tokens(jsontext.String("marker"))
	out.check(json.MarshalEncode(out.enc, orNull(marker)))
	for _, part := range []struct {
		name string
		list lister
	}{
		{"following", s.lister(graph.Follows)},
		{"followers", s.Graph.Followers},
		{"mutes", s.lister(graph.Mutes)},
		{"blocks", s.lister(graph.Blocks)},
	} {
		out.tokens(jsontext.String(part.name), jsontext.BeginArray)
		const pageSize = 5000
		for after, more := ids.User(0), true; more && out.err == nil; {
			members, err := part.list(ctx, user.ID, after, pageSize)
			out.check(err)
			for _, member := range members {
				out.tokens(jsontext.String(member.Name))
				after = member.Number
			}
			more = len(members) == pageSize
		}
		out.tokens(jsontext.EndArray)
	}
	if out.tokens(jsontext.String("posts"), jsontext.BeginArray); out.err == nil {
		out.check(s.Posts.Naming(ctx, user.Number, func(post []byte) error { return out.enc.WriteValue(post) }))
	}
	out.tokens(jsontext.EndArray, jsontext.EndObject)
}

// exportWriter keeps the first error.
type exportWriter struct {
	enc *jsontext.Encoder
	err error
}

func (w *exportWriter) check(err error) {
	if w.err == nil {
		w.err = err
	}
}

func (w *exportWriter) tokens(tokens ...jsontext.Token) {
	for _, token := range tokens {
		if w.err == nil {
			w.err = w.enc.WriteToken(token)
		}
	}
}
