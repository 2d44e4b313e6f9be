package httpapi

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/platform/auth"
)

// authorise admits an API key anywhere, and a token, which it returns, on its user's home routes.
func (s *server) authorise(w http.ResponseWriter, r *http.Request) (_ *auth.Token, ok bool) {
	credential := bearerOf(r)
	if s.keys.Has(credential) {
		return nil, true
	}
	if credential == "" && strings.HasSuffix(r.Pattern, streamPath) { // EventSource cannot set headers
		credential = r.URL.Query().Get("access_token")
	}
	token, err := auth.ParseToken(credential, s.opts.TokenSecrets)
	switch {
	case errors.Is(err, auth.ErrNotSigned):
		writeProblem(w, http.StatusUnauthorized, "send Authorization: Bearer with an API key or an unexpired user token")
	case err != nil:
		writeProblem(w, http.StatusUnauthorized, err.Error())
	case !strings.Contains(r.Pattern, homePath) || r.PathValue("user") != token.User:
		writeProblem(w, http.StatusForbidden, "a user token opens only that user's home routes")
	default:
		return &token, true
	}
	return nil, false
}

// bearerOf returns the credential in the Authorization header, or "".
func bearerOf(r *http.Request) string {
	scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return credential
}

// allowOrigin opens the home routes, the only ones a token can use, to the configured origins.
func (s *server) allowOrigin(w http.ResponseWriter, r *http.Request, pattern string) bool {
	origins := s.opts.CORSOrigins
	if len(origins) == 0 || !strings.Contains(pattern, homePath) {
		return false
	}
	w.Header().Set("Vary", "Origin")
	origin := r.Header.Get("Origin")
	if origin == "" || !slices.Contains(origins, origin) && !slices.Contains(origins, "*") {
		return false
	}
	w.Header().Set("Access-Control-Allow-Origin", origin)
	w.Header().Set("Access-Control-Expose-Headers", "Retry-After")
	return true
}

type principalKey struct{}

// withPrincipal records who a request was authorised as: a token's holder, or with nil, the backend.
func withPrincipal(ctx context.Context, token *auth.Token) context.Context {
	var principal auth.Principal = auth.Backend{}
	if token != nil {
		principal = *token
	}
	return context.WithValue(ctx, principalKey{}, principal)
}

// accessOf returns the access with which a guarded request reads for a viewer.
func accessOf(ctx context.Context, viewer string) feed.Access {
	return feed.As(ctx.Value(principalKey{}).(auth.Principal), viewer)
}
