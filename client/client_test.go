package client_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fanline/fanline/client"
	"github.com/fanline/fanline/internal/testkit/rig"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestEveryRouteHasAMethod(t *testing.T) {
	t.Parallel()
	p, ctx := rig.New(t).Start(rig.All), t.Context()
	routes, unused := http.NewServeMux(), map[string]bool{}
	for path, methods := range rig.Into[struct {
		Paths map[string]map[string]struct{} `json:"paths"`
	}](p, "GET", "/openapi.json", "").Paths {
		for method := range methods {
			routes.Handle(strings.ToUpper(method)+" "+path, http.NotFoundHandler())
			unused[strings.ToUpper(method)+" "+path] = true
		}
	}
	rig.Expect(t, len(unused) > 30, true)
	c := client.New(p.URL+"/", rig.Key)
	network := c.HTTP.Transport
	c.HTTP.Transport = roundTripper(func(r *http.Request) (*http.Response, error) {
		_, pattern := routes.Handler(r)
		delete(unused, pattern)
		return network.RoundTrip(r)
	})

	for _, rel := range []client.Relation{client.Following, client.Mutes, client.Blocks} {
		check(c.Add(ctx, "bo", rel, "cy"))
		rig.Expect(t, must(c.Has(ctx, "bo", rel, "cy")), true)
		rig.Expect(t, collect(c.List(ctx, "bo", rel)), []string{"cy"})
		check(c.Remove(ctx, "bo", rel, "cy"))
		rig.Expect(t, must(c.Has(ctx, "bo", rel, "cy")), false)
	}
	check(c.AddFollows(ctx, []client.Follow{{Follower: "bo", Author: "ana"}}))
	rig.Expect(t, collect(c.List(ctx, "ana", client.Followers)), []string{"bo"})
	rig.Expect(t, must(c.Has(ctx, "ana", client.Followers, "bo")), true)
	start := must(c.HomePage(ctx, "bo", client.HomeQuery{NoTouch: true})).SyncCursor
	rig.Expect(t, must(c.User(ctx, "bo")), client.User{ID: "bo", Following: 1, Tier: "push"})

	full := client.Draft{
		Author: "cy", Body: "old", Data: json.RawMessage(`{"n":12345678901234567890,"s":"<b>"}`), ExternalID: "e",
		CreatedAt: time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC), Actor: "di", Score: new(0.0),
	}
	old := must(c.Publish(ctx, full))
	rig.Expect(t, old.Draft, full)
	made := must(c.PublishAll(ctx, []client.Draft{{Author: "ana", Body: "a", RepostOf: old.ID}, {Author: "ana", Body: "b", ExternalID: "b"}}))
	rig.Expect(t, made[0].Original, &old)
	check(c.SetScores(ctx, []client.Score{{ID: made[0].ID, Score: 9}}))
	rig.Expect(t, bodies(collect(c.Home(ctx, "bo", client.HomeQuery{Limit: 1, Strong: true}))), []string{"b", "a"})
	rig.Expect(t, bodies(collect(c.Home(ctx, "bo", client.HomeQuery{Limit: 1, Top: true}))), []string{"a", "b"})
	rig.Expect(t, bodies(collect(c.Posts(ctx, "ana", "bo"))), []string{"b", "a"})

	updates := must(c.Updates(ctx, "bo", start, 1))
	rig.Expect(t, bodies(updates.Items), []string{"a"})
	rig.Expect(t, updates.More, true)
	for event, err := range c.Stream(ctx, "bo", updates.SyncCursor) {
		rig.Expect(t, must(event, err).Post.Body, "b")
		break
	}
	rig.Expect(t, must(c.Marker(ctx, "bo")), "")
	rig.Expect(t, must(c.SetMarker(ctx, "bo", updates.SyncCursor)), updates.SyncCursor)
	rig.Expect(t, must(c.Unread(ctx, "bo", "")), client.Unread{Count: 1})
	rig.Expect(t, must(c.Unread(ctx, "bo", start)), client.Unread{Count: 2})
	rig.Expect(t, bodies(must(c.Export(ctx, "ana")).Posts), []string{"a", "b"})

	for _, ref := range []client.PostRef{made[0].ID, client.External{Author: "ana", ID: "b"}} {
		edited := must(c.EditPost(ctx, ref, client.Edit{Body: new("edited")}))
		rig.Expect(t, edited.Body == "edited" && !edited.EditedAt.IsZero(), true)
		rig.Expect(t, must(c.Post(ctx, ref)), edited)
		check(c.DeletePost(ctx, ref))
	}
	rig.Expect(t, must(c.Visible(ctx, "bo", made[0].ID, old.ID)), []client.Post{old})
	rig.Expect(t, must(c.Erase(ctx, "ana")), true)
	rig.Expect(t, len(must(c.Status(ctx)).Queues), 2)
	rig.Expect(t, unused, nil)
}

func TestAnyIDReachesItsOwnUser(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	c, ctx := client.New(p.URL, rig.Key), t.Context()
	must(p.DB.Exec(ctx, "INSERT INTO users (name) VALUES ('.'), ('..')")) // which no new user may have
	for _, id := range []string{".", "..", "...", "/", "team/42", "../status", "a/../b", "%2E", "a b?#+&", "zoë@example.org"} {
		check(c.Add(ctx, id, client.Following, id))
		post := must(c.Publish(ctx, client.Draft{Author: id, Body: "x", ExternalID: id}))
		rig.Expect(t, must(c.Post(ctx, client.External{Author: id, ID: id})), post)
		rig.Expect(t, collect(c.Home(ctx, id, client.HomeQuery{})), []client.Post{post})
		rig.Expect(t, collect(c.Posts(ctx, id, id)), []client.Post{post})
		rig.Expect(t, must(c.User(ctx, id)).ID, id)
	}
}

func TestIteratorsCrossPagesAndCanBeRunAgain(t *testing.T) {
	t.Parallel()
	c, ctx := client.New(rig.New(t).Start(rig.API).URL, rig.Key), t.Context()
	var follows []client.Follow
	var want []string
	for i := range 450 {
		want = append(want, fmt.Sprintf("u%03d", i))
		follows = append(follows, client.Follow{Follower: want[i], Author: "ana"})
	}
	check(c.AddFollows(ctx, follows))
	followers := c.List(ctx, "ana", client.Followers)
	for range 2 {
		rig.Expect(t, slices.Sorted(slices.Values(collect(followers))), want)
	}
}

func TestFailuresHaveKinds(t *testing.T) {
	t.Parallel()
	p, ctx := rig.New(t).Start(rig.API), t.Context()
	c := client.New(p.URL, rig.Key)
	publish := func(c *client.Client, d client.Draft) error {
		_, err := c.Publish(ctx, d)
		return err
	}
	kept, deleted := client.Draft{Author: "ana", Body: "x", ExternalID: "1"}, client.Draft{Author: "ana", Body: "x", ExternalID: "2"}
	check(c.DeletePost(ctx, must(c.PublishAll(ctx, []client.Draft{kept, deleted}))[1].ID))
	kept.Body = "y"
	for i, failure := range [][2]error{
		{publish(c, kept), client.ErrConflict},
		{publish(c, deleted), client.ErrGone},
		{publish(c, client.Draft{Author: "ana", Body: strings.Repeat("x", 65<<10)}), client.ErrTooLarge},
		{publish(c, client.Draft{Author: "an\xff", Body: "x"}), client.ErrInvalid},
		{publish(c, client.Draft{Author: "ana", Data: json.RawMessage("{")}), client.ErrInvalid},
		{publish(client.New(p.URL, "wrong"), kept), client.ErrUnauthorized},
		{publish(client.New("no-scheme", rig.Key), kept), client.ErrInvalid},
		{c.DeletePost(ctx, client.PostID("12")), client.ErrNotFound},
		{c.Remove(ctx, "", client.Following, "ana"), client.ErrInvalid},
	} {
		if !errors.Is(failure[0], failure[1]) {
			t.Errorf("case %d: got %v, want %v", i, failure[0], failure[1])
		}
	}
}
