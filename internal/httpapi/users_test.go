package httpapi_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func members(p *rig.Process, path string) []string {
	type page struct {
		Items []graph.User `json:"items"`
		Next  string       `json:"next_cursor"`
	}
	var names []string
	for cursor := ""; ; {
		got := rig.Into[page](p, "GET", path+"?limit=2&cursor="+cursor, "")
		for _, user := range got.Items {
			names = append(names, user.ID)
		}
		if cursor = got.Next; cursor == "" {
			return names
		}
	}
}

func TestListsPageThroughActiveAndInactiveUsers(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	for _, name := range rig.List("a", "b", "c", "d", "e") {
		p.Follow(name, "star")
		p.Follow("star", name)
	}
	p.Home("b")
	p.Home("d")
	rig.Expect(t, members(p, "/v1/users/star/followers"), rig.List("a", "b", "c", "d", "e"))

	p.Do("PUT", "/v1/users/c/blocks/star", "")
	p.Do("PUT", "/v1/users/c/mutes/a", "")
	rig.Expect(t, p.Call("PUT", "/v1/users/star/following/c", "").Status, 409)
	rig.Expect(t, members(p, "/v1/users/star/following"), rig.List("a", "b", "d", "e"))
	rig.Expect(t, members(p, "/v1/users/c/blocks"), rig.List("star"))
	rig.Expect(t, members(p, "/v1/users/c/mutes"), rig.List("a"))
	rig.Expect(t, p.Call("GET", "/v1/users/c/mutes/a", "").Status, 200)
	rig.Expect(t, p.Call("GET", "/v1/users/c/following/star", "").Status, 404)
	rig.Expect(t, rig.Into[graph.User](p, "GET", "/v1/users/star", ""), graph.User{ID: "star", Followers: 4, Following: 4, Tier: graph.Push})
}

func TestTheFollowLimitRefusesTheWholeBatch(t *testing.T) {
	t.Parallel()
	p := rig.New(t, func(c *config.Config) { c.MaxFollowing = 2 }).Start(rig.API)
	p.Follow("ana", "a")
	resp := p.Call("POST", "/v1/follows", `{"follows":[{"follower":"ana","author":"b"},{"follower":"ana","author":"c"}]}`)
	rig.Expect(t, resp.Status, 422)
	rig.Expect(t, strings.Contains(resp.Body, "limit of 2 follows"), true)
	p.Follow("ana", "d", "d")
	rig.Expect(t, members(p, "/v1/users/ana/following"), rig.List("a", "d"))
}

func TestExportHoldsEverythingAboutAUser(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	p.Follow("ana", "bo")
	p.Follow("cy", "ana")
	p.Do("PUT", "/v1/users/ana/mutes/di", "")
	p.Do("PUT", "/v1/users/ana/blocks/ed", "")
	p.Post("ana", "own", "actor", "ana")
	p.Post("project", "acted", "actor", "ana")
	p.Post("bo", "another's")
	sync := p.Page("/v1/users/ana/home").Sync
	p.Do("PUT", "/v1/users/ana/home/marker", `{"sync_cursor":"`+sync+`"}`)

	got := rig.Into[struct {
		Marker    string           `json:"marker"`
		Following []string         `json:"following"`
		Followers []string         `json:"followers"`
		Mutes     []string         `json:"mutes"`
		Blocks    []string         `json:"blocks"`
		Posts     []store.Document `json:"posts"`
	}](p, "GET", "/v1/users/ana/export", "")
	rig.Expect(t, [][]string{{got.Marker}, got.Following, got.Followers, got.Mutes, got.Blocks, rig.Page{Items: got.Posts}.Bodies()},
		[][]string{{sync}, {"bo"}, {"cy"}, {"di"}, {"ed"}, {"own", "acted"}})

	rig.Expect(t, p.Call("DELETE", "/v1/users/ana", "").Status, 204)
	rig.Expect(t, p.Call("GET", "/v1/users/ana/export", "").Status, 404)
}

func TestAnAwkwardIDNeverReachesAnotherRoute(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	post := p.Post("bo", "still here")
	awkward := rig.List(".", "..", "/")
	storeUsers(t, p, ".", "..")
	p.Follow("bo", awkward...)
	rig.Expect(t, members(p, "/v1/users/bo/following"), awkward)
	for _, name := range awkward {
		p.Do("DELETE", "/v1/users/bo/following/"+url.PathEscape(name), "")
		rig.Expect(t, p.Call("DELETE", rig.User(name)+"/posts/"+post, "").Status, 404)
	}
	for _, path := range rig.List("/v1/users//bo", "//v1/users/bo/following/..", "/./v1/users/bo/following/..") {
		rig.Expect(t, p.Call("DELETE", path, "").Status, 404)
	}
	rig.Expect(t, rig.Into[graph.User](p, "GET", "/v1/users/bo", "").Following, 0)
	rig.Expect(t, p.Page("/v1/users/bo/posts").Bodies(), rig.List("still here"))
}
