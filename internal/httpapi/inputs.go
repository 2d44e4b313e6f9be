package httpapi

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/ids"
)

const idempotencyKey = "Idempotency-Key"

// inputs is the parameters that a route takes. Nothing in a request is ignored: whatever the
// route's operation does not declare is refused, so a new route needs no check of its own.
type inputs struct {
	query    map[string]parameter
	takesKey bool // the Idempotency-Key header
}

type parameter struct {
	bit        uint64 // distinct within a route
	repeatable bool
}

func inputsOf(op *huma.Operation) inputs {
	in := inputs{query: map[string]parameter{}}
	for _, p := range op.Parameters {
		switch {
		case p.In == "query":
			in.query[p.Name] = parameter{bit: 1 << len(in.query), repeatable: p.Explode != nil && *p.Explode}
		case p.In == "header" && p.Name == idempotencyKey:
			in.takesKey = true
		}
	}
	return in
}

// check refuses a parameter that the route would not act on. It returns the viewer, if there is one.
func (in inputs) check(r *http.Request) (viewer string, err error) {
	switch keys := r.Header[idempotencyKey]; {
	case len(keys) == 0:
	case !in.takesKey:
		return "", fault.New(fault.Invalid, idempotencyKey,
			"is taken only by POST /v1/posts; in a batch give each post an external_id, and repeat other requests as they are")
	case len(keys) > 1 || keys[0] == "":
		return "", fault.New(fault.Invalid, idempotencyKey, "must be given once, with a value")
	}

	if r.Method != http.MethodGet && r.Header["If-Match"] != nil {
		return "", fault.New(fault.Invalid, "If-Match", "is not supported: no write is conditional")
	}

	var seen uint64
	for pair := range strings.SplitSeq(r.URL.RawQuery, "&") {
		if pair == "" {
			continue
		}
		rawName, rawValue, hasValue := strings.Cut(pair, "=")
		name, badName := url.QueryUnescape(rawName)
		value, badValue := url.QueryUnescape(rawValue)
		p, known := in.query[name]
		switch {
		case badName != nil || !known:
			return "", in.unknown(cmp.Or(name, rawName))
		case badValue != nil || p.repeatable && strings.Contains(rawValue, ";"): // huma would drop either
			return "", fault.New(fault.Invalid, "query."+name, "is not properly percent-encoded")
		case !hasValue: // huma would read "true"
			return "", fault.New(fault.Invalid, "query."+name, "has no value")
		case seen&p.bit != 0 && !p.repeatable:
			return "", fault.New(fault.Invalid, "query."+name, "is given more than once")
		case name == "access_token" && bearerOf(r) != "" && bearerOf(r) != value:
			return "", fault.New(fault.Invalid, "query."+name, "differs from the Authorization header; send only one")
		case name == "viewer": // an empty one must not pass for none, which hides nothing
			if err := ids.CheckName(name, value); err != nil {
				return "", err
			}
			viewer = value
		}
		seen |= p.bit
	}
	return viewer, nil
}

func (in inputs) unknown(name string) error {
	known := cmp.Or(strings.Join(slices.Sorted(maps.Keys(in.query)), ", "), "none")
	name = strings.ToValidUTF8(name[:min(len(name), 100)], "?")
	return fault.New(fault.Invalid, "query."+name, "is not a parameter of this route, which takes %s", known)
}
