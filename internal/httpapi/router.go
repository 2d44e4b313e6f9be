package httpapi

import (
	"net/http"
	"net/url"
	"strings"
)

// Router is a ServeMux that takes each segment of a path as it stands. Left alone, ServeMux
// redirects DELETE /v1/users/bo/following/.. to DELETE /v1/users/bo, and matches no wildcard to "/".
type Router struct{ *http.ServeMux }

// slashStandIn is how the id "/" is routed. No valid id can equal it.
const slashStandIn = "\x00/"

var awkwardIDs = map[string]string{".": "%2E", "..": "%2E%2E", "%2F": "%00%2F", "%2f": "%00%2F"}

func (m Router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength != 0 { // net/http waits for a body that no handler reads, as after a 401
		setReadTimeout(w, batchTimeout)
	}
	if path := r.URL.Path; strings.Contains(path, "/.") || strings.Contains(path, "//") {
		segments := strings.Split(r.URL.EscapedPath(), "/")[1:]
		for i, segment := range segments {
			if segment == "" {
				writeProblem(w, http.StatusNotFound, "the path has an empty segment; check for an empty id, or a base URL that ends in a slash")
				return
			}
			if routable, awkward := awkwardIDs[segment]; awkward {
				segments[i] = routable
			}
		}
		r = r.Clone(r.Context())
		r.URL.RawPath = "/" + strings.Join(segments, "/")
		r.URL.Path, _ = url.PathUnescape(r.URL.RawPath) // it was escaped just now
	}
	m.ServeMux.ServeHTTP(w, r)
}

// unrouted tells an unknown path from a wrong method, and answers a browser's preflight.
func (s *server) unrouted(w http.ResponseWriter, r *http.Request) {
	probe := r.Clone(r.Context())
	for _, probe.Method = range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := s.Handler(probe); pattern != "/" {
			w.Header().Add("Allow", probe.Method)
			if r.Method == http.MethodOptions && s.allowOrigin(w, r, pattern) {
				w.Header().Set("Access-Control-Allow-Methods", "GET, PUT")
				w.Header().Set("Access-Control-Allow-Headers", "Authorization, Content-Type, Last-Event-ID")
				w.Header().Set("Access-Control-Max-Age", "7200")
				w.WriteHeader(http.StatusNoContent)
				return
			}
		}
	}
	if w.Header().Get("Allow") != "" {
		writeProblem(w, http.StatusMethodNotAllowed, "this path takes only the methods in the Allow header")
		return
	}
	writeProblem(w, http.StatusNotFound, "no such route; see /openapi.json, and percent-encode ids in paths")
}
