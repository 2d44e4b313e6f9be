package httpapi_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/fanline/fanline/internal/platform/auth"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

const (
	tokenSecret    = "the-current-secret-0123456789abcdef"
	previousSecret = "the-previous-secret-0123456789abcdef"
)

func withTokens(c *config.Config) { c.TokenSecrets = rig.List(tokenSecret, previousSecret) }

func tokenFor(t *testing.T, user string, life time.Duration) string {
	t.Helper()
	token, err := auth.Token{User: user, Expires: time.Now().Add(life)}.Sign(tokenSecret)
	rig.Must(t, err)
	return token
}

// ask sends only the headers given, and leaves the body unread, since it may be a stream.
func ask(t *testing.T, p *rig.Process, method, path, body string, headers ...string) rig.Response {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, p.URL+path, strings.NewReader(body))
	rig.Must(t, err)
	for ; len(headers) > 0; headers = headers[2:] {
		req.Header.Set(headers[0], headers[1])
	}
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	rig.Must(t, err)
	defer resp.Body.Close()
	return rig.Response{Status: resp.StatusCode, Header: resp.Header}
}

func bearer(credential string) []string { return rig.List("Authorization", "Bearer "+credential) }

// homeRoutes is all that a token opens. It is spelled out so that widening it takes a decision.
var homeRoutes = map[string]bool{
	"GET /v1/users/{user}/home": true, "GET /v1/users/{user}/home/updates": true, "GET /v1/users/{user}/home/stream": true,
	"GET /v1/users/{user}/home/unread": true, "GET /v1/users/{user}/home/marker": true, "PUT /v1/users/{user}/home/marker": true,
}

func TestEveryRouteNeedsAKey(t *testing.T) {
	t.Parallel()
	const secondKey = "a-second-key-0123456789"
	p := rig.New(t, withTokens, func(c *config.Config) { c.APIKeys = append(c.APIKeys, secondKey) }).Start(rig.API)
	for _, o := range operations(t, p) {
		path := o.about("ana")
		for _, headers := range [][]string{
			nil, bearer(""), bearer("wrong"), bearer(rig.Key[1:]), bearer(rig.Key + "0"), bearer(strings.ToUpper(rig.Key)),
			bearer(tokenSecret),
			{"Authorization", rig.Key},
			{"Authorization", "Basic " + rig.Key},
		} {
			// A key in the address would end up in proxies' logs, so it counts for nothing there.
			resp := ask(t, p, o.Method, path+"?access_token="+rig.Key, "", headers...)
			if resp.Status != http.StatusUnauthorized || resp.Header.Get("WWW-Authenticate") != "Bearer" {
				t.Errorf("%s with %q: got %d, want 401 and a challenge", o, headers, resp.Status)
			}
		}
		for _, key := range rig.List(rig.Key, secondKey) {
			if status := ask(t, p, o.Method, path, "", bearer(key)...).Status; status == 401 || status == 403 {
				t.Errorf("%s with a right key: got %d", o, status)
			}
		}
	}
}

func TestATokenOpensOnlyItsUsersHome(t *testing.T) {
	t.Parallel()
	p := rig.New(t, withTokens).Start(rig.API)
	p.Follow("ana", "cy")
	p.Follow("bo", "cy")
	p.Post("bo", "private", "external_id", "e")
	sync := p.Page("/v1/users/ana/home").Sync
	before := p.Do("GET", "/v1/users/bo/export", "")

	for _, holder := range rig.List("ana", "home", "bo/home", "/") {
		token := tokenFor(t, holder, time.Hour)
		for _, o := range operations(t, p) {
			for _, user := range rig.List(holder, "bo", "Ana", holder+"/", holder+" ") {
				want, body := http.StatusForbidden, ""
				if user == holder && homeRoutes[o.String()] {
					want = http.StatusOK
				}
				if o.Method == http.MethodPut {
					body = `{"sync_cursor":"` + sync + `"}`
				}
				path := o.about(user) + "?"
				if strings.HasSuffix(o.Path, "/updates") {
					path += "since=" + sync
				}
				if got := ask(t, p, o.Method, path, body, bearer(token)...).Status; got != want {
					t.Errorf("%s about %q with %q's token: got %d, want %d", o, user, holder, got, want)
				}
				if !strings.HasSuffix(o.Path, "/stream") {
					want = http.StatusUnauthorized
				}
				if got := ask(t, p, o.Method, path+"&access_token="+token, body).Status; got != want {
					t.Errorf("%s about %q with %q's token in the address: got %d, want %d", o, user, holder, got, want)
				}
			}
		}
	}
	rig.Expect(t, p.Do("GET", "/v1/users/bo/export", ""), before)
}

func TestOnlySignedUnexpiredTokensCount(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	tokensOff := r.Start(rig.API)
	withTokens(&r.Config)
	p := r.Start(rig.API)

	later, earlier := jwt.NewNumericDate(time.Now().Add(time.Hour)), jwt.NewNumericDate(time.Now().Add(-time.Second))
	good := jwt.RegisteredClaims{Subject: "ana", ExpiresAt: later}
	sign := func(method jwt.SigningMethod, secret string, claims jwt.RegisteredClaims) string {
		token, err := jwt.NewWithClaims(method, claims).SignedString([]byte(secret))
		rig.Must(t, err)
		return token
	}
	hs256 := jwt.SigningMethodHS256
	unsigned, err := jwt.NewWithClaims(jwt.SigningMethodNone, good).SignedString(jwt.UnsafeAllowNoneSignatureType)
	rig.Must(t, err)
	anas, bos := sign(hs256, tokenSecret, good), tokenFor(t, "bo", time.Hour)
	claims := anas[:strings.LastIndex(anas, ".")]

	for name, c := range map[string]struct {
		token  string
		status int
	}{
		"current secret":      {anas, 200},
		"previous secret":     {sign(hs256, previousSecret, good), 200},
		"expired":             {sign(hs256, tokenSecret, jwt.RegisteredClaims{Subject: "ana", ExpiresAt: earlier}), 401},
		"no expiry":           {sign(hs256, tokenSecret, jwt.RegisteredClaims{Subject: "ana"}), 401},
		"not yet valid":       {sign(hs256, tokenSecret, jwt.RegisteredClaims{Subject: "ana", ExpiresAt: later, NotBefore: later}), 401},
		"no subject":          {sign(hs256, tokenSecret, jwt.RegisteredClaims{ExpiresAt: later}), 403},
		"alg none":            {unsigned, 401},
		"another algorithm":   {sign(jwt.SigningMethodHS512, tokenSecret, good), 401},
		"wrong secret":        {sign(hs256, tokenSecret+"x", good), 401},
		"empty secret":        {sign(hs256, "", good), 401},
		"API key as secret":   {sign(hs256, rig.Key, good), 401},
		"no signature":        {claims + ".", 401},
		"another's signature": {claims + bos[strings.LastIndex(bos, "."):], 401},
	} {
		got := []int{
			ask(t, p, "GET", "/v1/users/ana/home", "", bearer(c.token)...).Status,
			ask(t, p, "GET", "/v1/users/ana/home/stream?access_token="+c.token, "").Status,
			ask(t, tokensOff, "GET", "/v1/users/ana/home", "", bearer(c.token)...).Status,
		}
		t.Run(name, func(t *testing.T) { rig.Expect(t, got, []int{c.status, c.status, 401}) })
	}
}

func TestAStreamEndsWhenItsTokenExpires(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	p := rig.New(t, withTokens).Start(rig.API)
	p.Follow("bo", "ana")
	sync := p.Page("/v1/users/bo/home").Sync
	p.Post("ana", "in time")
	expires := time.Now().Add(4 * time.Second).Truncate(time.Second)
	token, err := auth.Token{User: "bo", Expires: expires}.Sign(tokenSecret)
	rig.Must(t, err)

	path := "/v1/users/bo/home/stream?since=" + sync + "&access_token=" + token
	resp, err := (&http.Client{Timeout: 30 * time.Second}).Get(p.URL + path)
	rig.Must(t, err)
	defer resp.Body.Close()
	events, err := io.ReadAll(resp.Body)
	rig.Must(t, err)
	if time.Now().Before(expires) || !strings.Contains(string(events), "in time") {
		t.Errorf("the stream ended %v before its token, with %q", time.Until(expires), events)
	}
	rig.Expect(t, ask(t, p, "GET", path, "").Status, 401)
}

func TestCORSOpensOnlyHomeRoutesToConfiguredOrigins(t *testing.T) {
	t.Parallel()
	const app = "https://app.example"
	r := rig.New(t)
	for _, configured := range [][]string{nil, {"https://other.example", app}, {"*"}} {
		r.Config.CORSOrigins = configured
		p := r.Start(rig.API)
		for _, o := range operations(t, p) {
			for _, origin := range rig.List(app, "http://app.example", app+".evil.example", app+":8443", "null") {
				want := ""
				if homeRoutes[o.String()] && (len(configured) == 1 || len(configured) == 2 && origin == app) {
					want = origin
				}
				preflight := ask(t, p, "OPTIONS", o.about("home"), "", "Origin", origin, "Access-Control-Request-Method", o.Method)
				refusal := ask(t, p, o.Method, o.about("home"), "", "Origin", origin) // a page must be able to see its 401
				answer := ask(t, p, o.Method, o.about("home"), "", append(bearer(rig.Key), "Origin", origin)...)
				for _, resp := range []rig.Response{preflight, refusal, answer} {
					if got := resp.Header.Get("Access-Control-Allow-Origin"); got != want {
						t.Errorf("origins %v, %s from %s: a %d allows %q, want %q", configured, o, origin, resp.Status, got, want)
					}
					rig.Expect(t, resp.Header.Get("Access-Control-Allow-Credentials"), "")
				}
				if want != "" {
					rig.Expect(t, preflight.Status, 204)
					rig.Expect(t, answer.Header.Get("Vary"), "Origin")
					rig.Expect(t, strings.Contains(preflight.Header.Get("Access-Control-Allow-Methods"), o.Method), true)
					rig.Expect(t, strings.Contains(preflight.Header.Get("Access-Control-Allow-Headers"), "Authorization"), true)
				}
			}
		}
	}
}
