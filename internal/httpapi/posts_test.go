package httpapi_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestARepeatedPostIsStoredOnce(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	first := p.Call("POST", "/v1/posts", `{"author":"ana","body":"x","data":{"a":1,"b":2},"external_id":"e/1"}`)
	again := p.Call("POST", "/v1/posts", `{"data":{"b":2, "a":1},"author":"ana","body":"x"}`, "Idempotency-Key", "e/1")
	rig.Expect(t, []int{first.Status, again.Status}, []int{201, 200})
	rig.Expect(t, again.Body, first.Body)
	rig.Expect(t, p.Call("POST", "/v1/posts", `{"author":"ana","body":"y","external_id":"e/1"}`).Status, 409)
	rig.Expect(t, p.Call("POST", "/v1/posts", `{"author":"bo","body":"y","external_id":"e/1"}`).Status, 201)

	const path = "/v1/users/ana/posts/e%2F1"
	edited := rig.Into[store.Document](p, "PATCH", path, `{"body":"z"}`)
	rig.Expect(t, rig.List(edited.Body, string(edited.Data)), rig.List("z", `{"a":1,"b":2}`))
	rig.Expect(t, edited.EditedAt != nil, true)
	rig.Expect(t, p.Call("POST", "/v1/posts", `{"author":"ana","body":"x","data":{"a":1,"b":2},"external_id":"e/1"}`).Status, 200)
	rig.Expect(t, rig.Into[store.Document](p, "PATCH", path, `{"data":null}`).Data, nil)

	for range 2 {
		rig.Expect(t, p.Call("DELETE", path, "").Status, 204)
	}
	rig.Expect(t, p.Call("GET", path, "").Status, 404)
	rig.Expect(t, p.Call("PATCH", path, `{"body":"back"}`).Status, 404)
	rig.Expect(t, p.Call("POST", "/v1/posts", `{"author":"ana","body":"x","external_id":"e/1"}`).Status, 410)
}

func TestDataComesBackAsGiven(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	const data = `{"big":123456789012345678901234567890,"huge":1e400,"exact":0.10,"nul":"\u0000","html":"<b>"}`
	made := rig.Into[store.Document](p, "POST", "/v1/posts", `{"author":"ana","data":`+data+`}`)
	rig.Expect(t, string(made.Data), data)
	rig.Expect(t, rig.Into[store.Document](p, "GET", "/v1/posts/"+made.ID.String(), ""), made)
}

func TestAnyUserIDWorksInPaths(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	for _, name := range rig.List("0", "zoë@example.org", "team/42", "a b?#%", "'; --", "NULL", `{"a",\}`, "...", "/", strings.Repeat("é", 64)) {
		var escaped strings.Builder
		for _, b := range []byte(name) {
			fmt.Fprintf(&escaped, "%%%02X", b)
		}
		user := "/v1/users/" + escaped.String()
		p.Do("PUT", user+"/following/"+escaped.String(), "")
		p.Post(name, "by "+name)
		rig.Expect(t, p.Page(user+"/home").Bodies(), rig.List("by "+name))
		got := rig.Into[graph.User](p, "GET", user, "")
		rig.Expect(t, got, graph.User{ID: name, Followers: 1, Following: 1, Tier: graph.Push, Active: true})
	}
}

func TestBadInputIsRefusedWholeWithItsCause(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	id := p.Post("old", strings.Repeat("x", 40<<10))
	post := func(fields string) string { return `{"author":"ana",` + fields + `}` }
	good := post(`"body":"x"`)
	for _, c := range []struct {
		request, body string
		status        int
		cause         string
	}{
		{"POST /v1/posts", ``, 400, "body is required"},
		{"POST /v1/posts", `{"author":`, 422, "invalid JSON"},
		{"POST /v1/posts", `[]`, 422, "must be a JSON object"},
		{"POST /v1/posts", `null`, 422, "author must be 1 to 128"},
		{"POST /v1/posts", `{"author":7}`, 422, "/author must be a JSON string"},
		{"POST /v1/posts", `{"author":"a\nb","body":"x"}`, 422, "author must not contain control"},
		{"POST /v1/posts", post(`"text":"x"`), 422, "/text is not a known field"},
		{"POST /v1/posts", post(`"score":1`), 422, "body is required"},
		{"POST /v1/posts", post(`"body":"\u0000"`), 422, "body must be UTF-8 text without NUL"},
		{"POST /v1/posts", post(`"body":"\ud800"`), 422, "/body"},
		{"POST /v1/posts", post("\"body\":\"\xff\""), 422, "UTF-8"},
		{"POST /v1/posts", post(`"body":"` + strings.Repeat("x", 64<<10+1) + `"`), 413, "exceed 65536"},
		{"POST /v1/posts", post(`"body":"` + strings.Repeat("x", 1<<20) + `"`), 413, "too large"},
		{"POST /v1/posts", post(`"data":[1]`), 422, "data must be a JSON object"},
		{"POST /v1/posts", post(`"data":` + strings.Repeat(`{"a":`, 33) + "1" + strings.Repeat("}", 33)), 422, "nested more than 32"},
		{"POST /v1/posts", post(`"body":"x","created_at":"2999-01-01T00:00:00Z"`), 422, "created_at is in the future"},
		{"POST /v1/posts", post(`"body":"x","created_at":"0001-01-01T00:00:00Z"`), 422, "created_at must be after 1970"},
		{"POST /v1/posts", post(`"body":"x","created_at":"yesterday"`), 422, "RFC 3339"},
		{"POST /v1/posts", post(`"body":"x","score":1e999`), 422, "/score must be a finite"},
		{"POST /v1/posts", post(`"body":"x","actor":""`), 422, "actor must be 1 to 128"},
		{"POST /v1/posts", post(`"body":"x","reply_to":"12"`), 422, "reply_to names a post that does not exist"},
		{"POST /v1/posts", post(`"repost_of":"x"`), 422, "repost_of must be a post id"},
		{"POST /v1/posts", post(`"repost_of":"` + id + `","created_at":"2020-01-01T00:00:00Z"`), 422, "earlier than the post being reposted"},
		{"POST /v1/posts/batch", `{"posts":[` + good + "," + post(`"repost_of":"12"`) + `]}`, 422, "posts[1].repost_of names a post"},
		{"POST /v1/posts/batch", `{"posts":[` + strings.Repeat(good+",", 1000) + good + `]}`, 422, "more than 1000"},
		{"POST /v1/posts/batch", `{"posts":{}}`, 422, "/posts must be a JSON array"},
		{"POST /v1/follows", `{"follows":[{"follower":"ana","author":"bo"},{"follower":"ana"}]}`, 422, "follows[1].author must be 1 to"},
		{"POST /v1/scores", `{"scores":[{"id":"` + id + `","score":1},{"id":"12","score":1}]}`, 422, "scores[1].id names no post"},
		{"PATCH /v1/posts/" + id, `{}`, 422, "body or data is required"},
		{"PATCH /v1/posts/" + id, `{"data":{"a":"` + strings.Repeat("x", 40<<10) + `"}}`, 413, "exceed 65536"},
		{"DELETE /v1/posts/12", "", 404, "names no post"},
		{"GET /v1/posts/99999999999999999999", "", 422, "id must be a post id"},
		{"GET /v1/posts?ids=1&viewer=%00", "", 422, "viewer must not contain"},
		{"GET /v1/users/ana/home?limit=201", "", 422, "query.limit"},
		{"GET /v1/users/ana/home?cursor=x", "", 422, "cursor is not a cursor"},
		{"GET /v1/users/ana/home/updates", "", 422, "query.since"},
		{"GET /v1/users/ana/home/stream?since=x", "", 422, "since is not a cursor"},
		{"PUT /v1/users/ana/home/marker", `{"sync_cursor":"x"}`, 422, "sync_cursor is not a cursor"},
		{"GET /v1/users/%FF/home", "", 422, "user must be UTF-8"},
		{"PUT /v1/users/ana/following/" + strings.Repeat("x", 129), "", 422, "author must be 1 to 128"},
		{"PUT /v1/users/ana/blocks/ana", "", 422, "someone else"},
		{"PUT /v1/posts", "", 405, "Allow"},
		{"GET /v2", "", 404, "no such route"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		resp := p.Call(method, path, c.body)
		if resp.Status != c.status || !strings.Contains(resp.Body, c.cause) || len(resp.Body) > 1000 ||
			resp.Header.Get("Content-Type") != "application/problem+json" {
			t.Errorf("%.60s %.60s: got %d %.300s, want %d naming %q", c.request, c.body, resp.Status, resp.Body, c.status, c.cause)
		}
	}
	rig.Expect(t, p.Call(http.MethodGet, "/v1/users/ana", "").Status, 404)
	rig.Expect(t, rig.Into[store.Document](p, "GET", "/v1/posts/"+id, "").Score, nil)
}
