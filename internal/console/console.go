// Package console serves the pages that operators look at: charts of the status, and asynqmon.
package console

import (
	"context"
	"embed"
	"io/fs"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/ops"
	"github.com/fanline/fanline/internal/platform/auth"
	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/ids"
)

// Console is what the pages look at, and their settings.
type Console struct {
	Graph  *graph.Graph
	Feed   *feed.Service
	Ops    *ops.Ops
	Queues *queue.Queues
	Log    *zap.Logger

	APIKeys          []string
	AsynqmonWritable bool
}

//go:embed page
var files embed.FS

const (
	// Trusted Types make the browser refuse to parse any string as markup.
	consolePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; require-trusted-types-for 'script'"
	// asynqmon has inline scripts and styles. It does without its web fonts, and without its manifest,
	// which a browser would fetch with no password.
	asynqmonPolicy = "default-src 'self' 'unsafe-inline'; img-src 'self' data:; manifest-src 'none'"
)

// Mount adds /console/ and /asynqmon/ to mux.
func (c Console) Mount(mux *http.ServeMux) {
	page, _ := fs.Sub(files, "page") // the name is valid
	console := http.NewServeMux()
	console.Handle("GET /console/", http.StripPrefix("/console", http.FileServerFS(page)))
	console.Handle("GET /console/status", answer(c.Log, func(ctx context.Context, _ *http.Request) (ops.Overview, error) { return c.Ops.Overview(ctx) }))
	console.Handle("GET /console/feed", answer(c.Log, c.peek))
	mux.Handle("/console/", c.guard(consolePolicy, console))
	mux.Handle("/asynqmon/", c.guard(asynqmonPolicy, c.Queues.Monitor("/asynqmon", c.AsynqmonWritable, c.describeJobs)))
}

// guard takes an API key as the HTTP Basic password. A browser attaches that to any site's
// requests, so other sites may neither write through the pages nor embed them.
func (c Console) guard(policy string, next http.Handler) http.Handler {
	keys, next := auth.NewKeys(c.APIKeys), http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy+"; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		if _, key, _ := r.BasicAuth(); !keys.Has(key) {
			h.Set("WWW-Authenticate", `Basic realm="Fanline", charset="UTF-8"`)
			http.Error(w, "Sign in with any user name, and an API key as the password.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// answer serves a result as JSON, and a failure as a sentence for the page to show.
func answer[T any](log *zap.Logger, get func(context.Context, *http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 10*time.Second)
		defer cancel()
		switch result, err := get(ctx, r); {
		case err == nil:
			w.Header().Set("Content-Type", "application/json")
			_ = json.MarshalWrite(w, result) // the client has gone
		case fault.Is(err, fault.Invalid):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case fault.Is(err, fault.NotFound):
			http.Error(w, err.Error(), http.StatusNotFound)
		case r.Context().Err() == nil:
			log.Warn("console request failed", zap.String("path", r.URL.Path), zap.Error(err))
			http.Error(w, "Postgres is busy or unreachable", http.StatusServiceUnavailable)
		}
	}
}

type feedPage struct {
	User  graph.User       `json:"user"`
	Items []jsontext.Value `json:"items"`
	Next  string           `json:"next_cursor"`
}

// peek reads a page of a user's feed without counting as their visit.
func (c Console) peek(ctx context.Context, r *http.Request) (out feedPage, err error) {
	name := r.FormValue("user")
	if err := ids.CheckName("user", name); err != nil {
		return out, err
	}
	if out.User, err = c.Graph.User(ctx, name); err != nil {
		return out, err
	}
	page, err := c.Feed.Home(ctx, feed.As(auth.Backend{}, name), feed.Query{Cursor: r.FormValue("cursor"), Limit: 20})
	for _, item := range page.Items {
		out.Items = append(out.Items, item.AppendJSON(nil))
	}
	out.Next = page.Next
	return out, err
}
