package httpapi_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func refused(t *testing.T, what string, resp rig.Response, cause string) {
	t.Helper()
	if resp.Status != http.StatusUnprocessableEntity || !strings.Contains(resp.Body, cause) {
		t.Errorf("%s: got %d %.200s, want 422 naming %q", what, resp.Status, resp.Body, cause)
	}
}

func TestNoRouteIgnoresPartOfARequest(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	type described struct {
		Body       *struct{} `json:"requestBody"`
		Parameters []struct {
			Name    string `json:"name"`
			In      string `json:"in"`
			Explode bool   `json:"explode"`
		} `json:"parameters"`
	}
	paths := rig.Into[struct {
		Paths map[string]map[string]described `json:"paths"`
	}](p, "GET", "/openapi.json", "").Paths

	for _, o := range operations(t, p) {
		path, d := o.about("ana"), paths[o.Path][strings.ToLower(o.Method)]
		try := func(query, body, cause string, headers ...string) {
			t.Helper()
			call := begin(t, p, o.Method+" "+path+query, rig.Key, append(headers, fmt.Sprint("Content-Length: ", len(body)))...)
			defer call.Close()
			call.send(body)
			answer := call.head()
			resp := rig.Response{Status: answer.status}
			if answer.status != http.StatusOK { // which may be an endless stream
				resp.Body = answer.readUntil(t, "")
			}
			refused(t, fmt.Sprint(o, query, " ", body, headers), resp, cause)
		}
		try("?limt=1", "", "query.limt is not a parameter")
		if d.Body == nil {
			try("", `{"expires_at":"2030-01-01T00:00:00Z"}`, "takes no request body")
		}
		if o.String() != "POST /v1/posts" {
			try("", "", "Idempotency-Key is taken only by", "Idempotency-Key: k")
		}
		for _, parameter := range d.Parameters {
			if name := parameter.Name; parameter.In == "query" && name != "access_token" {
				try("?"+name+"=%zz", "", "not properly percent-encoded")
				try("?"+name, "", "has no value")
				if !parameter.Explode {
					try("?"+name+"=1&"+name+"=1", "", "more than once")
				}
			}
		}
	}
	rig.Expect(t, p.Call("GET", "/v1/users/ana", "").Status, 404)
	rig.Expect(t, begin(t, p, "GET /v1/users/ana/home/stream?access_token=another", rig.Key).head().status, 422)

	// An empty body is none, however it is framed.
	chunked := begin(t, p, "PUT /v1/users/ana/mutes/bo", rig.Key, "Transfer-Encoding: chunked")
	chunked.send("0\r\n\r\n")
	rig.Expect(t, chunked.head().status, 204)
}

func TestBodiesOfUnknownLength(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	for _, c := range []struct {
		request, body string
		status        int
	}{
		{"POST /v1/posts/batch", batchOf(t, 100, 16_000), 201},
		{"POST /v1/posts", strings.Repeat(" ", 1<<20+1), 413},
		{"PUT /v1/users/ana/mutes/bo", "{}", 422},
	} {
		call := begin(t, p, c.request, rig.Key, "Transfer-Encoding: chunked")
		call.send(fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(c.body), c.body))
		rig.Expect(t, call.head().status, c.status)
	}
}

func TestAViewerIsShownNoSinglePostAcrossABlock(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	id := p.Post("ana", "not for bo", "external_id", "e")
	p.Do("PUT", "/v1/users/ana/blocks/bo", "")
	for _, path := range rig.List("/v1/posts/"+id, "/v1/users/ana/posts/e") {
		for query, status := range map[string]int{"": 200, "?viewer=cy": 200, "?viewer=bo": 404, "?viewer=": 422} {
			if got := p.Call("GET", path+query, "").Status; got != status {
				t.Errorf("%s%s: got %d, want %d", path, query, got, status)
			}
		}
	}
}

func TestAnIdempotencyKeyIsHonouredOrRefused(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	const post = `{"author":"ana","body":"x"}`
	refused(t, "conditional", p.Call("PATCH", "/v1/posts/1", `{"body":"x"}`, "If-Match", `"1"`), "If-Match is not supported")
	send := func(body, key string) rig.Response { return p.Call("POST", "/v1/posts", body, "Idempotency-Key", key) }
	for quoted, bare := range map[string]string{`"k"`: `k`, `"a\"b\\"`: `a"b\`} {
		first, again := send(post, quoted), send(post, bare)
		rig.Expect(t, []int{first.Status, again.Status}, []int{201, 200})
		rig.Expect(t, again.Body, first.Body)
	}
	rig.Expect(t, send(`{"author":"ana","body":"x","external_id":"k"}`, `"k"`).Status, 200)
	refused(t, "beside another id", send(`{"author":"ana","body":"x","external_id":"e"}`, "other"), "differs from external_id")
	refused(t, "empty", send(post, `""`), "Idempotency-Key must be 1 to 128")
	refused(t, "on a batch", p.Call("POST", "/v1/posts/batch", `{"posts":[`+post+`]}`, "Idempotency-Key", "b"), "external_id")

	// A key that was stored with its quotes still stands for its post.
	stored := p.Post("ana", "x", "external_id", `"old"`)
	repeat := send(post, `"old"`)
	rig.Expect(t, []bool{repeat.Status == 200, strings.Contains(repeat.Body, stored)}, []bool{true, true})
	rig.Expect(t, len(p.Page("/v1/users/ana/posts").Items), 3)
}

func TestNoNewUserIsNamedWithDots(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	marker := `{"sync_cursor":"` + p.Page("/v1/users/ana/home").Sync + `"}`
	for _, name := range rig.List(".", "..") {
		inPath := strings.Repeat("%2E", len(name))
		writes := [][3]string{
			{"POST", "/v1/posts", `{"author":"` + name + `","body":"x"}`},
			{"POST", "/v1/posts", `{"author":"ana","actor":"` + name + `","body":"x"}`},
			{"POST", "/v1/posts/batch", `{"posts":[{"author":"` + name + `","body":"x"}]}`},
			{"POST", "/v1/follows", `{"follows":[{"follower":"` + name + `","author":"ana"}]}`},
			{"POST", "/v1/follows", `{"follows":[{"follower":"ana","author":"` + name + `"}]}`},
			{"PUT", "/v1/users/" + inPath + "/home/marker", marker},
		}
		for _, relation := range rig.List("following", "mutes", "blocks") {
			writes = append(writes,
				[3]string{"PUT", "/v1/users/" + inPath + "/" + relation + "/ana"}, [3]string{"PUT", "/v1/users/ana/" + relation + "/" + inPath})
		}
		for _, write := range writes {
			refused(t, fmt.Sprint(write), p.Call(write[0], write[1], write[2]), "browsers")
		}
		if status := p.Call("GET", "/v1/users/"+inPath, "").Status; status != 404 {
			t.Fatalf("the user %q: got %d, want 404", name, status)
		}

		// One who is stored already carries on, until they are erased.
		storeUsers(t, p, name)
		for _, write := range writes {
			p.Do(write[0], write[1], write[2])
		}
		rig.Expect(t, p.Page("/v1/users/"+inPath+"/posts").Bodies(), rig.List("x", "x"))
		p.Do("DELETE", "/v1/users/"+inPath, "")
		rig.Expect(t, p.Call("GET", "/v1/users/"+inPath, "").Status, 404)
	}
	rig.Expect(t, rig.Into[store.Document](p, "POST", "/v1/posts", `{"author":"ana","body":"x","external_id":".."}`).ExternalID, "..")
}

func TestOnesOwnActionsAreNotUnread(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	unread := func(reader string) string { return p.Do("GET", rig.User(reader)+"/home/unread", "") }
	p.Follow("bo", "project")
	p.Follow("cy", "project")
	p.Post("project", "closed a task", "actor", "bo")
	rig.Expect(t, rig.List(unread("bo"), unread("cy")), rig.List(`{"count":0,"capped":false}`, `{"count":1,"capped":false}`))
}

func TestSchemasLetAnswersGrowButNotRequests(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	schemas := rig.Into[struct {
		Components struct {
			Schemas map[string]struct {
				Open *bool `json:"additionalProperties"`
			} `json:"schemas"`
		} `json:"components"`
	}](p, "GET", "/openapi.json", "").Components.Schemas
	closed := map[string]bool{}
	for name, schema := range schemas {
		if schema.Open != nil && !*schema.Open {
			closed[name] = true
		}
	}
	rig.Expect(t, closed, map[string]bool{
		"NewPost": true, "NewPosts": true, "PostEdit": true, "NewMarker": true, "Follow": true, "Follows": true, "Score": true, "Scores": true,
	})
}
