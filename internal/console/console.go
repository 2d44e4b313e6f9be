// Package console is what operators look at: the status of the whole system, a page that charts
// it, and asynqmon.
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

	"github.com/fanline/fanline/internal/auth"
	"github.com/fanline/fanline/internal/fault"
	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/httpapi"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/redisconn"
)

// Deps is what the pages look at.
type Deps struct {
	httpapi.Deps
	QueueRedis *redisconn.Client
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
func (d Deps) Mount(mux *http.ServeMux) {
	page, _ := fs.Sub(files, "page") // the name is valid
	console := http.NewServeMux()
	console.Handle("GET /console/", http.StripPrefix("/console", http.FileServerFS(page)))
	console.Handle("GET /console/status", answer(d.Log, func(ctx context.Context, _ *http.Request) (Status, error) { return d.Status(ctx) }))
	console.Handle("GET /console/feed", answer(d.Log, d.peek))
	mux.Handle("/console/", d.guard(consolePolicy, console))
	mux.Handle("/asynqmon/", d.guard(asynqmonPolicy, http.HandlerFunc(d.asynqmon)))
}

// guard takes an API key as the HTTP Basic password. A browser attaches that to any site's
// requests, so other sites may neither write through the pages nor embed them.
func (d Deps) guard(policy string, next http.Handler) http.Handler {
	keys, next := auth.NewKeys(d.Config.APIKeys), http.NewCrossOriginProtection().Handler(next)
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
func (d Deps) peek(ctx context.Context, r *http.Request) (out feedPage, err error) {
	name := r.FormValue("user")
	if err := ids.CheckName("user", name); err != nil {
		return out, err
	}
	if out.User, err = d.Graph.User(ctx, name); err != nil {
		return out, err
	}
	page, err := d.Feed.Home(ctx, feed.Query{Reader: name, Cursor: r.FormValue("cursor"), Limit: 20})
	for _, item := range page.Items {
		out.Items = append(out.Items, item.AppendJSON(nil))
	}
	out.Next = page.Next
	return out, err
}
