package httpapi

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/fanline/fanline/internal/auth"
)

// authorise admits an API key anywhere, and a token on its user's home routes until it expires.
func (s *server) authorise(w http.ResponseWriter, r *http.Request) (expires time.Time, ok bool) {
	scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		credential = ""
	}
	if s.keys.Has(credential) {
		return time.Time{}, true
	}
	if credential == "" && strings.HasSuffix(r.Pattern, streamPath) { // EventSource cannot set headers
		credential = r.URL.Query().Get("access_token")
	}
	token, err := auth.ParseToken(credential, s.Config.TokenSecrets)
	if err != nil {
		w.Header().Set("WWW-Authenticate", "Bearer")
		writeProblem(w, http.StatusUnauthorized, "send Authorization: Bearer with an API key or an unexpired user token")
		return time.Time{}, false
	}
	if !strings.Contains(r.Pattern, homePath) || r.PathValue("user") != token.User {
		writeProblem(w, http.StatusForbidden, "a user token opens only that user's home routes")
		return time.Time{}, false
	}
	return token.Expires, true
}

// allowOrigin opens the home routes, the only ones a token can use, to the configured origins.
func (s *server) allowOrigin(w http.ResponseWriter, r *http.Request, pattern string) bool {
	origins := s.Config.CORSOrigins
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
