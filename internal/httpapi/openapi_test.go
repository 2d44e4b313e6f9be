package httpapi_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
)

// operation is one route of the OpenAPI document.
type operation struct {
	Method, Path string
	Responses    map[string]struct {
		Content map[string]struct{} `json:"content"`
	} `json:"responses"`
}

func (o operation) String() string { return o.Method + " " + o.Path }

// about fills in the path's parameters, so that it concerns user.
func (o operation) about(user string) string {
	return strings.NewReplacer("{user}", url.PathEscape(user), "{author}", "cy", "{other}", "cy", "{id}", "1", "{external_id}", "e").Replace(o.Path)
}

// operations lists the routes as the API describes them, so that a new one is tested from the start.
func operations(t *testing.T, p *rig.Process) (all []operation) {
	t.Helper()
	doc := rig.Into[struct {
		Paths map[string]map[string]operation `json:"paths"`
	}](p, "GET", "/openapi.json", "")
	for _, path := range slices.Sorted(maps.Keys(doc.Paths)) {
		for method, o := range doc.Paths[path] {
			o.Method, o.Path = strings.ToUpper(method), path
			all = append(all, o)
		}
	}
	if len(all) < 30 {
		t.Fatalf("/openapi.json lists only %v", all)
	}
	return all
}

// conformance checks exchanges against the document, with a validator that did not produce it.
type conformance struct {
	t        *testing.T
	p        *rig.Process
	schemas  *jsonschema.Compiler
	routes   *http.ServeMux
	ops      map[string]operation
	unproven map[string]bool // routes with no successful call yet
}

func newConformance(t *testing.T, p *rig.Process) *conformance {
	t.Helper()
	c := &conformance{t, p, jsonschema.NewCompiler(), http.NewServeMux(), map[string]operation{}, map[string]bool{}}
	doc, err := jsonschema.UnmarshalJSON(strings.NewReader(p.Do("GET", "/openapi.json", "")))
	rig.Must(t, err)
	rig.Must(t, c.schemas.AddResource("mem:///openapi.json", doc))
	c.schemas.AssertFormat()
	for _, o := range operations(t, p) {
		c.routes.Handle(o.String(), http.NotFoundHandler())
		c.ops[o.String()], c.unproven[o.String()] = o, true
	}
	return c
}

func (c *conformance) call(request, body string, status int, headers ...string) {
	c.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	address, err := url.Parse(path)
	rig.Must(c.t, err)
	_, pattern := c.routes.Handler(&http.Request{Method: method, URL: address})
	o, resp := c.ops[pattern], c.p.Call(method, path, body, headers...)
	if resp.Status != status {
		c.t.Fatalf("%s: got %d %s, want %d", request, resp.Status, resp.Body, status)
	}
	if status < 300 {
		delete(c.unproven, pattern)
		if body != "" {
			c.validate(o, "requestBody", "application/json", body)
		}
	}
	code := strconv.Itoa(status)
	if _, listed := o.Responses[code]; !listed && status >= 400 {
		code = "default"
	}
	switch described, listed := o.Responses[code]; {
	case !listed:
		c.t.Errorf("%s: status %d is not in the document", o, status)
	case len(described.Content) > 0 || resp.Body != "":
		c.validate(o, "responses/"+code, resp.Header.Get("Content-Type"), resp.Body)
	}
}

func (c *conformance) validate(o operation, part, contentType, text string) {
	c.t.Helper()
	escape := func(name string) string { return url.PathEscape(strings.ReplaceAll(name, "/", "~1")) }
	schema, err := c.schemas.Compile(fmt.Sprintf("mem:///openapi.json#/paths/%s/%s/%s/content/%s/schema",
		escape(o.Path), strings.ToLower(o.Method), part, escape(contentType)))
	rig.Must(c.t, err)
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	rig.Must(c.t, err)
	if err := schema.Validate(value); err != nil {
		c.t.Errorf("%s: %s %s: %v", o, part, text, err)
	}
}

func TestExchangesConformToTheOpenAPIDocument(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	c := newConformance(t, p)
	const ana, bo = "/v1/users/ana", "/v1/users/bo"

	c.call("POST /v1/follows", `{"follows":[{"follower":"bo","author":"ana"}]}`, 204)
	sync := p.Page(bo + "/home").Sync
	reads := func(ids string) {
		t.Helper()
		for _, path := range rig.List(
			bo, bo+"/export", ana+"/export", ana+"/posts", ana+"/posts?limit=1", ana+"/followers", bo+"/followers",
			bo+"/home", bo+"/home?limit=1", bo+"/home?order=top", bo+"/home/updates?since="+sync, bo+"/home/unread", bo+"/home/marker",
			"/v1/posts?ids="+ids, "/v1/status",
		) {
			c.call("GET "+path, "", 200)
		}
	}
	reads("1") // while lists are empty and optional fields absent

	original := p.Post("cy", "original")
	full := `{"author":"ana","body":"x","data":{"a":[1]},"external_id":"e","actor":"di","score":1.5,"reply_to":"` + p.Post("ana", "parent") + `"}`
	batch := `{"posts":[{"author":"ana","repost_of":"` + original + `","external_id":"r"},{"author":"ana","body":"x","created_at":"2020-01-01T00:00:00Z","external_id":"o"}]}`
	for _, status := range []int{201, 200} {
		c.call("POST /v1/posts", full, status)
		c.call("POST /v1/posts/batch", batch, status)
	}
	c.call("POST /v1/posts", `{"author":"ana","body":"y","external_id":"e"}`, 409)
	c.call("POST /v1/scores", `{"scores":[{"id":"`+original+`","score":2}]}`, 204)
	c.call("PUT "+bo+"/home/marker", `{"sync_cursor":"`+sync+`"}`, 200)
	c.call("PATCH "+ana+"/posts/e", `{"body":"edited"}`, 200)
	for _, relation := range rig.List("following", "mutes", "blocks") {
		c.call("PUT "+bo+"/"+relation+"/ed", "", 204)
		c.call("GET "+bo+"/"+relation+"/ed", "", 200)
		c.call("GET "+bo+"/"+relation+"?limit=1", "", 200)
		c.call("DELETE "+bo+"/"+relation+"/ed", "", 204)
		c.call("GET "+bo+"/"+relation+"/ed", "", 404)
	}
	reads(rig.Into[store.Document](p, "GET", ana+"/posts/r", "").ID.String())

	for _, path := range rig.List(ana+"/posts/e", "/v1/posts/"+original) {
		c.call("GET "+path, "", 200)
		c.call("PATCH "+path, `{"data":{"b":2}}`, 200)
		c.call("PATCH "+path, `{"data":null}`, 200)
		c.call("DELETE "+path, "", 204)
	}
	c.call("POST /v1/posts", full, 410)
	c.call("POST /v1/posts", "", 400)
	c.call("POST /v1/posts", `{"author":7}`, 422)
	c.call("GET "+bo+"/home?limit=0", "", 422)
	c.call("DELETE "+ana, "", 204)
	for _, o := range c.ops {
		c.call(o.Method+" "+o.about("bo"), "", 401, "Authorization", "")
	}
	rig.Expect(t, slices.Collect(maps.Keys(c.unproven)), rig.List("GET /v1/users/{user}/home/stream")) // which is not JSON
}

// Generated clients often repeat a parameter, whatever style the document asks for.
func TestIDsMayBeJoinedOrRepeated(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	a, b := p.Post("ana", "a"), p.Post("ana", "b")
	for _, separator := range rig.List(",", "&ids=") {
		rig.Expect(t, p.Page("/v1/posts?ids="+a+separator+b).Bodies(), rig.List("a", "b"))
		rig.Expect(t, p.Call("GET", "/v1/posts?ids="+strings.Repeat(a+separator, 1000)+b, "").Status, 422)
	}
}
