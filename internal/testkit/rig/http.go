package rig

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/fanline/fanline/internal/ops"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

var httpClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// Response is an answer from the API.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Call sends a request with the API key. headers are pairs of a name and a value.
func (p *Process) Call(method, path, body string, headers ...string) Response {
	p.t.Helper()
	req, err := http.NewRequestWithContext(p.t.Context(), method, p.URL+path, strings.NewReader(body))
	Must(p.t, err)
	req.Header.Set("Authorization", "Bearer "+Key)
	for ; len(headers) > 0; headers = headers[2:] {
		req.Header.Set(headers[0], headers[1])
	}
	resp, err := httpClient.Do(req)
	Must(p.t, err)
	text, err := io.ReadAll(resp.Body)
	Must(p.t, err)
	Must(p.t, resp.Body.Close())
	return Response{resp.StatusCode, resp.Header, string(text)}
}

// Do is Call for requests that must succeed.
func (p *Process) Do(method, path, body string) string {
	p.t.Helper()
	resp := p.Call(method, path, body)
	if resp.Status >= 300 {
		p.t.Fatalf("%s %s: %d %s", method, path, resp.Status, resp.Body)
	}
	return resp.Body
}

// Into is Do, decoding the answer.
func Into[T any](p *Process, method, path, body string) (answer T) {
	p.t.Helper()
	Must(p.t, json.Unmarshal([]byte(p.Do(method, path, body)), &answer))
	return answer
}

// Page is a page of posts or of updates.
type Page struct {
	Items []store.Document `json:"items"`
	Next  string           `json:"next_cursor"`
	Sync  string           `json:"sync_cursor"`
	More  bool             `json:"more"`
	Reset bool             `json:"reset"`
}

// Bodies lists the items' bodies.
func (page Page) Bodies() []string {
	var bodies []string
	for _, item := range page.Items {
		bodies = append(bodies, item.Body)
	}
	return bodies
}

// User is the path of a user's resource.
func User(name string) string { return "/v1/users/" + url.PathEscape(name) }

// Follow has the follower follow each author.
func (p *Process) Follow(follower string, authors ...string) {
	p.t.Helper()
	for _, author := range authors {
		p.Do(http.MethodPut, User(follower)+"/following/"+url.PathEscape(author), "")
	}
}

// Post publishes a post and returns its id. fields are further pairs of a name and a string.
func (p *Process) Post(author, body string, fields ...string) string {
	p.t.Helper()
	post := map[string]string{"author": author, "body": body}
	for ; len(fields) > 0; fields = fields[2:] {
		post[fields[0]] = fields[1]
	}
	text, err := json.Marshal(post)
	Must(p.t, err)
	return Into[store.Document](p, http.MethodPost, "/v1/posts", string(text)).ID.String()
}

// PostMany posts "prefix 1" to "prefix n" and returns those bodies, newest first.
func (p *Process) PostMany(author, prefix string, n int) []string {
	p.t.Helper()
	bodies := make([]string, n)
	for i := range bodies {
		bodies[i] = fmt.Sprint(prefix, " ", i+1)
		p.Post(author, bodies[i])
	}
	slices.Reverse(bodies)
	return bodies
}

// Page gets one page from a path.
func (p *Process) Page(path string) Page {
	p.t.Helper()
	return Into[Page](p, http.MethodGet, path, "")
}

// Home pages a reader's feed to its end and returns the bodies. query is joined to each request's.
// It waits for any timeline that this sets building.
func (p *Process) Home(reader string, query ...string) []string {
	p.t.Helper()
	return Page{Items: p.walk(reader, query)}.Bodies()
}

func (p *Process) walk(reader string, query []string) (items []store.Document) {
	p.t.Helper()
	for cursor := ""; ; {
		page := p.Page(User(reader) + "/home?cursor=" + cursor + "&" + strings.Join(query, "&"))
		<-p.Feed.Refilled()
		if items, cursor = append(items, page.Items...), page.Next; cursor == "" {
			return items
		}
	}
}

// Status gets /v1/status.
func (p *Process) Status() ops.Status {
	p.t.Helper()
	return Into[ops.Status](p, http.MethodGet, "/v1/status", "")
}

// Drain waits until every accepted post is delivered.
func (p *Process) Drain() {
	p.t.Helper()
	testenv.Eventually(p.t, "every post is delivered", func() bool { return p.Status().PendingPosts == 0 })
}
