package main

import (
	"bufio"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fanline/fanline/bench/internal/must"
	"github.com/fanline/fanline/bench/internal/proc"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

const repeats = 15

func (w *world) route(label, request, body string) {
	w.time(label, repeats, func(int) { w.Call(request, body) })
}

func (w *world) routes() {
	var posts []string
	w.time("Post, n followers", repeats, func(int) { posts = append(posts, w.Post("star")) })
	w.time("Post, 2 followers", repeats, func(int) { w.Post("1") })
	w.route("Batch of 1,000 posts", "POST /v1/posts/batch", `{"posts":[`+strings.Repeat(`{"author":"bulk","body":"x"},`, 999)+`{"author":"bulk","body":"x"}]}`)
	w.route("Get posts", "GET /v1/posts?ids="+strings.Join(posts, ","), "")
	w.route("Edit", "PATCH /v1/posts/"+posts[0], `{"body":"edited"}`)
	w.route("Score", "POST /v1/scores", `{"scores":[{"id":"`+posts[0]+`","score":3}]}`)
	w.time("Delete", repeats, func(i int) { w.Call("DELETE /v1/posts/"+posts[i], "") })
	for _, change := range [][3]string{{"Follow, n followers", "PUT", "following"}, {"Unfollow", "DELETE", "following"}, {"Mute", "PUT", "mutes"}, {"Block", "PUT", "blocks"}} {
		w.time(change[0], repeats, func(i int) { w.Call(fmt.Sprintf("%s /v1/users/new%d/%s/star", change[1], i, change[2]), "") })
	}
	w.route("User", "GET /v1/users/star", "")
	w.route("Page of followers", "GET /v1/users/star/followers", "")
	w.route("Page of an author's posts", "GET /v1/users/bulk/posts", "")
	w.Drain()
	w.route("Status", "GET /v1/status", "")

	for _, reader := range [][2]string{{"usual", ", 200 followees"}, {"wide", ", n/50 followees"}} {
		home, who := "/v1/users/"+reader[0]+"/home", reader[1]
		w.time("First read after a lapse"+who, 1, func(int) { w.Call("GET "+home, "") })
		w.Await(func() bool { return w.Call("GET /v1/users/"+reader[0], "").Active })
		number := must.Get(w.sys.Graph.User(w.ctx, reader[0])).Number
		w.time("Cold read"+who, repeats, func(int) {
			must.Do(w.sys.Timelines.Drop(w.ctx, graph.HomeOf(number)))
			w.Call("GET "+home, "")
		})
		w.route("Warm read"+who, "GET "+home, "")
		w.route("Strong read"+who, "GET "+home+"?consistency=strong", "")
		w.route("Ranked read"+who, "GET "+home+"?order=top", "")
		page := w.Call("GET "+home, "")
		for range 17 {
			page = w.Call("GET "+home+"?cursor="+page.Next, "")
		}
		w.route("Read past the cap"+who, "GET "+home+"?cursor="+page.Next, "")
		w.Post("1")
		w.route("Updates"+who, "GET "+home+"/updates?since="+page.Sync, "")
		w.route("Unread"+who, "GET "+home+"/unread?since="+page.Sync, "")
	}
	w.time("Export of a user with n followers", 1, func(int) { w.Call("GET /v1/users/star/export", "") })
}

// rateLimit has three workers deliver five seconds' worth of one author's posts.
func (w *world) rateLimit() {
	const followers = 10_000
	edges := make([]graph.Edge, followers)
	for i := range edges {
		edges[i] = graph.Edge{From: strconv.Itoa(i), To: "loud"}
	}
	must.Do(w.sys.Graph.Add(w.ctx, graph.Follows, edges...))
	must.Do(w.sys.Graph.Touch(w.ctx, must.Get(pg.Column[ids.User](w.ctx, w.sys.DB,
		"SELECT follower FROM follows WHERE author = (SELECT id FROM users WHERE name = 'loud')"))...))
	posts, start := 5*w.sys.Config.AuthorRate/followers, time.Now()
	for range posts {
		w.Post("loud")
	}
	w.Drain()
	w.record(fmt.Sprintf("Deliveries a second under a limit of %d", w.sys.Config.AuthorRate),
		text(fmt.Sprintf("%.0f", float64(posts*followers)/time.Since(start).Seconds())))
}

func (w *world) duties() {
	for _, duty := range w.sys.Duties() {
		w.time("Scheduler pass: "+duty.Name, 5, func(int) { must.Get(duty.Run(w.ctx)) })
	}
}

// streams holds 5,000 open, and times posts from just before the request until each has them.
func (w *world) streams() {
	const streams, some, posts = 5000, 500, 10
	var (
		sent   atomic.Int64
		delays = make(chan time.Duration, streams)
	)
	for user := range streams {
		if user < some {
			w.Call(fmt.Sprintf("PUT /v1/users/%d/following/popular", user), "")
		}
		body := w.Open(fmt.Sprintf("GET /v1/users/%d/home/stream", user), "")
		defer func() { must.Do(body.Close()) }()
		go func() {
			for lines := bufio.NewScanner(body); lines.Scan(); {
				if lines.Text() == "event: post" {
					delays <- time.Since(time.Unix(0, sent.Load()))
				}
			}
		}()
	}
	for _, author := range []struct {
		name    string
		streams int
	}{{"popular", some}, {"star", streams}} {
		var all []time.Duration
		for range posts {
			time.Sleep(330 * time.Millisecond) // so that some meet the check of idle streams
			sent.Store(time.Now().UnixNano())
			w.Post(author.name)
			w.Await(func() bool { return len(delays) == author.streams })
			for range author.streams {
				all = append(all, <-delays)
			}
		}
		slices.Sort(all)
		w.record(fmt.Sprintf("5,000 streams: p99 of a post that reaches %d", author.streams), rounded(all[len(all)*99/100]))
	}
	peak := must.Get(proc.PeakMemory(w.API.PID))
	w.record("5,000 streams: the API's peak memory", text(fmt.Sprint(peak/1_000_000, " MB")))
}

func (w *world) commands() {
	post := w.Post("1")
	w.Drain()
	for _, args := range []string{
		"status", "explain wide " + post, "tier star pull", "throttle star 1000", "rebuild --all --rate 0", "verify --all", "trim",
		"plan --posts 100 --reads 800",
	} {
		words := strings.Fields(args)
		w.cli("`"+words[0]+"`", nil, words...)
	}
	w.cli("`export`", nil, "export", filepath.Join(w.Dir, "export"))
}

// erasure posts and reads throughout the purge, to see that it stalls nothing.
func (w *world) erasure() {
	w.Start("scheduler")
	w.time("Erase a user with n followers: hidden", 1, func(int) { w.Call("DELETE /v1/users/star", "") })
	var slowest time.Duration
	w.time("… purged", 1, func(int) {
		w.Await(func() bool {
			start := time.Now()
			w.Post("1")
			w.Call("GET /v1/users/usual/home", "")
			slowest = max(slowest, time.Since(start))
			return w.Call("GET /v1/status", "").Erasures == 0
		})
	})
	w.record("… slowest post and read meanwhile", rounded(slowest))
}
