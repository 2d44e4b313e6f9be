package httpapi_test

import (
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

func TestATokenMustBeMeantForFanlineAndMayComeFromAFastClock(t *testing.T) {
	t.Parallel()
	p := rig.New(t, withTokens).Start(rig.API)
	for name, c := range map[string]struct {
		claims jwt.MapClaims
		status int
	}{
		"another audience":  {jwt.MapClaims{"aud": "billing"}, 401},
		"ours":              {jwt.MapClaims{"aud": "fanline"}, 200},
		"ours among others": {jwt.MapClaims{"aud": rig.List("billing", "fanline")}, 200},
		"nbf just ahead":    {jwt.MapClaims{"nbf": time.Now().Add(20 * time.Second).Unix()}, 200},
		"nbf far ahead":     {jwt.MapClaims{"nbf": time.Now().Add(10 * time.Minute).Unix()}, 401},
		"iat far ahead":     {jwt.MapClaims{"iat": time.Now().UnixMilli()}, 200},
	} {
		if got := ask(t, p, "GET", "/v1/users/ana/home", "", bearer(signed(t, "ana", c.claims))...).Status; got != c.status {
			t.Errorf("%s: got %d, want %d", name, got, c.status)
		}
	}
}

func TestATokenCreatesNoUser(t *testing.T) {
	t.Parallel()
	p := rig.New(t, withTokens).Start(rig.API)
	marker := `{"sync_cursor":"` + p.Page("/v1/users/new/home").Sync + `"}`
	resp := p.Call("PUT", "/v1/users/new/home/marker", marker, bearer(signed(t, "new", nil))...)
	rig.Expect(t, resp.Body, `{"sync_cursor":null}`)
	rig.Expect(t, p.Call("GET", "/v1/users/new", "").Status, 404)
	rig.Expect(t, p.Do("PUT", "/v1/users/new/home/marker", marker), marker)
}

func TestATokenDiesWithItsUser(t *testing.T) {
	t.Parallel()
	r := rig.New(t, withTokens)
	p, other := r.Start(rig.API), r.Start(rig.API)
	p.Follow("bo", "ana")
	sync := p.Page("/v1/users/bo/home").Sync
	now := func() float64 { return float64(time.Now().UnixMicro()) / 1e6 }
	old := map[string]string{
		"no iat":              signed(t, "bo", nil),
		"an earlier iat":      signed(t, "bo", jwt.MapClaims{"iat": now()}),
		"iat in milliseconds": signed(t, "bo", jwt.MapClaims{"iat": time.Now().UnixMilli()}),
	}
	expect := func(name, token string, want int) {
		t.Helper()
		for route := range homeRoutes {
			method, path, _ := strings.Cut(strings.Replace(route, "{user}", "bo", 1), " ")
			var body string
			if method == "PUT" {
				body = `{"sync_cursor":"` + sync + `"}`
			} else if strings.HasSuffix(path, "/updates") {
				path += "?since=" + sync
			}
			if got := ask(t, p, method, path, body, append(bearer(token), "Last-Event-ID", sync)...).Status; got != want {
				t.Errorf("%s with %s: got %d, want %d", route, name, got, want)
			}
		}
	}
	for name, token := range old {
		expect(name, token, 200)
	}

	other.Do("DELETE", "/v1/users/bo", "")
	for name, token := range old {
		expect(name, token, 401)
	}
	rig.Expect(t, p.Call("GET", "/v1/users/bo", "").Status, 404)

	other.Follow("bo", "cy")
	for name, token := range old {
		expect(name, token, 401)
	}
	expect("a later iat", signed(t, "bo", jwt.MapClaims{"iat": now()}), 200)
}

func TestAStreamEndsAtItsUsersErasure(t *testing.T) {
	t.Parallel()
	r := rig.New(t, withTokens)
	p, other := r.Start(rig.API), r.Start(rig.API)
	p.Follow("bo", "ana")
	var streams []head
	for _, credential := range rig.List(rig.Key, signed(t, "bo", nil)) {
		streams = append(streams, begin(t, p, "GET /v1/users/bo/home/stream", credential).head())
	}
	other.Do("DELETE", "/v1/users/bo", "")
	other.Follow("bo", "ana")
	other.Post("ana", "for the next bo")
	for _, stream := range streams {
		if events := stream.readUntil(t, ""); strings.Contains(events, "for the next bo") {
			t.Errorf("the stream went on into the next user's feed: %q", events)
		}
	}
}

func TestEventSourceIsToldToComeBackDuringAnOutage(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	r := rig.New(t)
	p := r.Start(rig.API)
	p.Follow("bo", "ana")
	lastID := "Last-Event-ID: " + p.Page("/v1/users/bo/home").Sync
	p.Post("ana", "while away")
	const request, accept = "GET /v1/users/bo/home/stream", "Accept: text/event-stream"
	toldToRetry := func(p *rig.Process) {
		t.Helper()
		answer := begin(t, p, request, rig.Key, accept, lastID).head()
		text := answer.readUntil(t, "")
		if answer.status != 200 || answer.header.Get("Content-Type") != "text/event-stream" ||
			!strings.Contains(text, "\nretry: ") || strings.Contains(text, "id: ") {
			t.Errorf("EventSource got %d %q", answer.status, text)
		}
		rig.Expect(t, begin(t, p, request, rig.Key).head().status, 503)
	}

	unlock := lock(t, p, "LOCK cache_state")
	toldToRetry(p)
	unlock()
	begin(t, p, request, rig.Key, accept, lastID).head().readUntil(t, "while away")

	r.Config.MaxStreams = 0
	toldToRetry(r.Start(rig.API))
}
