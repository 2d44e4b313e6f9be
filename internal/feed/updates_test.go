package feed_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/fanout"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func (h byHand) updates(reader, since string) (bodies []string, sync string) {
	h.t.Helper()
	u, err := h.Live.Updates(h.ctx, rig.As(reader), since, 50)
	must(h.t, err)
	equal(h.t, "reset or more", u.Reset || u.More, false)
	return h.bodies(u.Items), u.Sync
}

// overtaken has "A" held up on its way to bo while the later "B" arrives. It returns A's jobs.
func overtaken(t *testing.T) (byHand, []*fanout.Job) {
	t.Helper()
	h := stepwise(t, rig.New(t).Open())
	h.follow("bo", "ana", "cy")
	h.post("cy", "old")
	h.drain()
	h.firstPage("bo")
	h.post("ana", "A")
	delayed := h.dispatch()
	h.post("cy", "B")
	h.deliver(h.dispatch()...)
	return h, delayed
}

func TestUpdatesBringAPostThatArrivesLate(t *testing.T) {
	t.Parallel()
	h, delayed := overtaken(t)
	page := h.firstPage("bo")
	equal(t, "feed", h.bodies(page.Items), list("B", "old"))
	early, sync := h.updates("bo", page.Sync)
	h.deliver(delayed...)
	late, sync := h.updates("bo", sync)
	equal(t, "one of two polls has A", slices.Contains(append(early, late...), "A"), true)
	only, _ := h.updates("bo", page.Sync)
	equal(t, "a first poll after its arrival has A", slices.Contains(only, "A"), true)
	again, _ := h.updates("bo", sync)
	equal(t, "a further poll", again, nil)
}

func TestAWalkThatChangesSourceLosesNoLatePost(t *testing.T) {
	t.Parallel()
	h, delayed := overtaken(t)
	first := h.page(query{Reader: "bo", Limit: 1, Strong: true})
	rest := h.page(query{Reader: "bo", Limit: 50, Cursor: first.Next})
	h.deliver(delayed...)
	polled, _ := h.updates("bo", rest.Sync)
	equal(t, "the pages or the poll have A", slices.Contains(append(h.bodies(rest.Items), polled...), "A"), true)
}

func TestAThrottledAuthorDoesNotPinOthersUpdates(t *testing.T) {
	t.Parallel()
	h := stepwise(t, rig.New(t).Open())
	h.crowd("star", 3)
	must(t, h.Policy.OverrideRate(t.Context(), h.number("star"), 1, time.Hour))
	h.post("star", "spends the rate")
	h.dispatch()
	stuck := h.post("star", "waits")
	h.follow("bo", "ana", "muted")
	must(t, h.Graph.Add(t.Context(), graph.Mutes, graph.Edge{From: "bo", To: "muted"}))
	h.firstPage("bo")
	h.post("ana", "seen")
	h.post("muted", "in the log but hidden")
	deleted := h.post("ana", "deleted")
	h.deliver(h.dispatch()...)
	must(t, h.Posts.Delete(t.Context(), deleted))

	page := h.firstPage("bo")
	equal(t, "feed", h.bodies(page.Items), list("seen"))
	unread, _, err := h.Live.Unread(t.Context(), rig.As("bo"), page.Sync)
	must(t, err)
	equal(t, "unread", unread, 0)
	sync := page.Sync
	for _, body := range list("1", "2", "3") {
		h.post("ana", body)
		var got []string
		got, sync = h.updates("bo", sync)
		equal(t, "updates", got, list(body))
	}
	equal(t, "the star's post still waits", slices.Contains(h.pending(), int64(stuck)), true)
}

func TestUpdatesComeOldestFirstAndResetWhenFollowsChange(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	p.Follow("bo", "ana")
	poll := func(since string) rig.Page { return p.Page("/v1/users/bo/home/updates?limit=2&since=" + since) }
	start := p.Page("/v1/users/bo/home").Sync
	posts := postMany(p, "ana", "post", 3)
	first := poll(start)
	second := poll(first.Sync)
	equal(t, "batches", [][]string{first.Bodies(), second.Bodies()}, [][]string{posts[1:], posts[:1]})
	equal(t, "more", []bool{first.More, second.More}, []bool{true, false})
	p.Follow("bo", "cy")
	equal(t, "reset", []bool{second.Reset, poll(second.Sync).Reset}, []bool{false, true})
}

func TestUnreadCountsFromAMarkerThatOnlyMovesForward(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.All)
	p.Follow("bo", "ana", "bo")
	type count struct {
		Count  int  `json:"count"`
		Capped bool `json:"capped"`
	}
	unread := func(query string) count {
		return rig.Into[count](p, http.MethodGet, "/v1/users/bo/home/unread?"+query, "")
	}
	mark := func(sync string) {
		p.Do(http.MethodPut, "/v1/users/bo/home/marker", fmt.Sprintf(`{"sync_cursor":%q}`, sync))
	}
	look := func() string { p.Drain(); return p.Page("/v1/users/bo/home").Sync }

	postMany(p, "ana", "first", 2)
	equal(t, "with no marker", unread(""), count{2, false})
	early := look()
	mark(early)
	postMany(p, "ana", "second", 3)
	p.Post("bo", "their own")
	p.Post("stranger", "not followed")
	equal(t, "since the marker", unread(""), count{3, false})

	late := look()
	mark(late)
	mark(early)
	equal(t, "marker", p.Page("/v1/users/bo/home/marker").Sync, late)
	equal(t, "after marking", unread(""), count{})
	equal(t, "since a cursor", unread("since="+early), count{3, false})
	postMany(p, "ana", "third", 100)
	equal(t, "at the cap", unread(""), count{100, false})
	equal(t, "past it", unread("since="+early), count{100, true})
}

func TestUpdatesCarryAPostDatedNowBeforeItIsDelivered(t *testing.T) {
	t.Parallel()
	h := stepwise(t, rig.New(t).Open())
	h.follow("bo", "ana")
	sync := h.firstPage("bo").Sync
	_, err := h.Publish.Create(h.ctx, store.Draft{Author: "ana", Body: "dated", CreatedAt: time.Now()})
	must(t, err)
	got, _ := h.updates("bo", sync)
	equal(t, "updates", got, list("dated"))
}

func TestMutedPostsDoNotCountAsBeingBehind(t *testing.T) {
	t.Parallel()
	h := stepwise(t, rig.New(t, func(c *config.Config) { c.TimelineCap = 2000 }).Open())
	h.follow("bo", "ana", "noisy")
	must(t, h.Graph.Add(h.ctx, graph.Mutes, graph.Edge{From: "bo", To: "noisy"}))
	sync := h.firstPage("bo").Sync
	h.post("ana", "wanted")
	_, err := h.Publish.Create(h.ctx, slices.Repeat([]store.Draft{{Author: "noisy", Body: "x"}}, 1100)...)
	must(t, err)
	h.drain()
	got, _ := h.updates("bo", sync)
	equal(t, "updates", got, list("wanted"))
}
