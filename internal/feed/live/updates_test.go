package live_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/fanout"
	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/feed/live"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func updates(h rig.Manual, reader, since string) (bodies []string, sync string) {
	h.T.Helper()
	u, err := h.Live.Updates(h.Ctx, rig.As(reader), since, 50)
	rig.Must(h.T, err)
	rig.Equal(h.T, "reset or more", u.Reset || u.More, false)
	return h.Bodies(u.Items), u.Sync
}

// overtaken has "A" held up on its way to bo while the later "B" arrives. It returns A's jobs.
func overtaken(t *testing.T) (rig.Manual, []*fanout.Job) {
	t.Helper()
	h := rig.New(t).Manual()
	h.Follow("bo", "ana", "cy")
	h.Post("cy", "old")
	h.Drain()
	h.FirstPage("bo")
	h.Post("ana", "A")
	delayed := h.Dispatch()
	h.Post("cy", "B")
	h.Deliver(h.Dispatch()...)
	return h, delayed
}

func TestAPostThatIsDeliveredLateIsOnThePageAndInNoUpdate(t *testing.T) {
	t.Parallel()
	h, delayed := overtaken(t)
	page := h.FirstPage("bo")
	rig.Equal(t, "feed", h.Bodies(page.Items), rig.List("B", "A", "old"))
	early, _ := updates(h, "bo", page.Sync)
	h.Deliver(delayed...)
	late, _ := updates(h, "bo", page.Sync)
	rig.Equal(t, "polls before and after its delivery", append(early, late...), nil)
}

func TestAWalkThatChangesSourceLosesNoLatePost(t *testing.T) {
	t.Parallel()
	h, _ := overtaken(t)
	first := h.Page("bo", feed.Query{Limit: 1, Strong: true})
	rig.Equal(t, "the rest", h.Bodies(h.Page("bo", feed.Query{Limit: 50, Cursor: first.Next}).Items), rig.List("A", "old"))
}

func TestADeleteAmongReadPostsLeavesNoneUnread(t *testing.T) {
	t.Parallel()
	h := rig.New(t).Manual()
	h.Join("star", "a stranger")
	h.Join("ana", "bo")
	h.Post("star", "never delivered")
	h.Dispatch()
	h.PostBatch("ana", 30)
	h.Deliver(h.Dispatch()...)
	page := h.FirstPage("bo")
	_, err := h.Live.Mark(t.Context(), rig.As("bo"), page.Sync)
	rig.Must(t, err)
	rig.Must(t, h.Posts.Delete(t.Context(), page.Items[7].ID))
	unread, _, err := h.Live.Unread(t.Context(), rig.As("bo"), "")
	rig.Must(t, err)
	rig.Equal(t, "unread", unread, 0)
}

func TestASecondRepostIsAnnouncedIfTheFirstIsDeletedBeforeItsDelivery(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	p.Follow("bo", "ana", "cy")
	original, since := p.Post("stranger", "original"), p.Page("/v1/users/bo/home").Sync
	first := p.Post("ana", "first", "repost_of", original)
	p.Post("cy", "second", "repost_of", original)
	rig.Equal(t, "the page", p.Home("bo"), rig.List("first"))
	p.Do(http.MethodDelete, "/v1/posts/"+first, "")
	rig.Equal(t, "updates", p.Page("/v1/users/bo/home/updates?since="+since).Bodies(), rig.List("second"))
}

func TestAThrottledAuthorDoesNotPinOthersUpdates(t *testing.T) {
	t.Parallel()
	h := rig.New(t).Manual()
	h.Crowd("star", 3)
	rig.Must(t, h.Policy.OverrideRate(t.Context(), h.Number("star"), 1, time.Hour))
	h.Post("star", "spends the rate")
	h.Dispatch()
	stuck := h.Post("star", "waits")
	h.Follow("bo", "ana", "muted")
	rig.Must(t, h.Graph.Add(t.Context(), graph.Mutes, graph.Edge{From: "bo", To: "muted"}))
	h.FirstPage("bo")
	h.Post("ana", "seen")
	h.Post("muted", "in the timeline but hidden")
	deleted := h.Post("ana", "deleted")
	h.Deliver(h.Dispatch()...)
	rig.Must(t, h.Posts.Delete(t.Context(), deleted))

	page := h.FirstPage("bo")
	rig.Equal(t, "feed", h.Bodies(page.Items), rig.List("seen"))
	unread, _, err := h.Live.Unread(t.Context(), rig.As("bo"), page.Sync)
	rig.Must(t, err)
	rig.Equal(t, "unread", unread, 0)
	sync := page.Sync
	for _, body := range rig.List("1", "2", "3") {
		h.Post("ana", body)
		var got []string
		got, sync = updates(h, "bo", sync)
		rig.Equal(t, "updates", got, rig.List(body))
	}
	rig.Equal(t, "the star's post still waits", slices.Contains(h.Pending(), int64(stuck)), true)
}

func TestUpdatesComeOldestFirstAndResetWhenFollowsChange(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	p.Follow("bo", "ana")
	poll := func(since string) rig.Page { return p.Page("/v1/users/bo/home/updates?limit=2&since=" + since) }
	start := p.Page("/v1/users/bo/home").Sync
	posts := p.PostMany("ana", "post", 3)
	first := poll(start)
	second := poll(first.Sync)
	rig.Equal(t, "batches", [][]string{first.Bodies(), second.Bodies()}, [][]string{posts[1:], posts[:1]})
	rig.Equal(t, "more", []bool{first.More, second.More}, []bool{true, false})
	p.Follow("bo", "cy")
	rig.Equal(t, "reset", []bool{second.Reset, poll(second.Sync).Reset}, []bool{false, true})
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

	p.PostMany("ana", "first", 2)
	rig.Equal(t, "with no marker", unread(""), count{2, false})
	early := look()
	mark(early)
	p.PostMany("ana", "second", 3)
	p.Post("bo", "their own")
	p.Post("stranger", "not followed")
	rig.Equal(t, "since the marker", unread(""), count{3, false})

	late := look()
	mark(late)
	mark(early)
	rig.Equal(t, "marker", p.Page("/v1/users/bo/home/marker").Sync, late)
	rig.Equal(t, "after marking", unread(""), count{})
	rig.Equal(t, "since a cursor", unread("since="+early), count{3, false})
	p.PostMany("ana", "third", 100)
	rig.Equal(t, "at the cap", unread(""), count{100, false})
	rig.Equal(t, "past it", unread("since="+early), count{100, true})
}

func TestBackdatedPostsAreAnnouncedOnceInOrderOfAcceptance(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	h := r.Manual()
	h.Join("ana", "bo")
	h.Post("ana", "seen")
	start, next := h.FirstPage("bo").Sync, stream(h, "bo")
	var want []string
	for _, age := range []time.Duration{0, time.Second, 0, 24 * time.Hour, time.Millisecond, time.Minute} {
		want = append(want, fmt.Sprint(len(want), ": ", age))
		_, err := h.Publish.Create(h.Ctx, store.Draft{Author: "ana", Body: want[len(want)-1], CreatedAt: time.Now().Add(-age)})
		rig.Must(t, err)
	}
	rig.Equal(t, "events", next(), want)
	for name, pod := range map[string]rig.Manual{"a process that saw them": h, "a new process": r.Manual()} {
		var got []string
		for u := (live.Updates{Sync: start, More: true}); u.More && len(got) <= len(want); got = append(got, h.Bodies(u.Items)...) {
			var err error
			u, err = pod.Live.Updates(h.Ctx, rig.As("bo"), u.Sync, 1)
			rig.Must(t, err)
		}
		rig.Equal(t, "updates from "+name, got, want)
		unread, _, err := pod.Live.Unread(h.Ctx, rig.As("bo"), start)
		rig.Must(t, err)
		rig.Equal(t, "unread from "+name, unread, len(want))
	}
}

func TestAnImportedPostIsNewToACursorFromBeforeItsDateOnEveryProcess(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	h := r.Manual()
	h.Join("ana", "bo")
	h.Post("ana", "seen")
	before, date := h.FirstPage("bo").Sync, time.Now()
	h.Post("stranger", "later")
	after := h.FirstPage("bo").Sync
	h.Import("ana", "imported", date)
	for _, pod := range []rig.Manual{h, r.Manual()} {
		early, _ := updates(pod, "bo", before)
		late, _ := updates(pod, "bo", after)
		rig.Equal(t, "updates for each cursor", [][]string{early, late}, [][]string{{"imported"}, nil})
	}
}

func TestOnlyAChangeToWhatTheReaderSeesResetsThem(t *testing.T) {
	t.Parallel()
	h := rig.New(t).Manual()
	h.Join("ana", "bo")
	h.Post("ana", "seen")
	since, next := h.FirstPage("bo").Sync, stream(h, "bo")
	h.Flip("bo", "ana", false)
	h.Lapse("bo")
	h.Import("ana", "history", time.Now().Add(-time.Hour))
	h.Post("ana", "new")
	got, _ := updates(h, "bo", since)
	rig.Equal(t, "updates", got, rig.List("new"))
	rig.Equal(t, "events", next(), rig.List("new"))
}

func TestMutedPostsDoNotCountAsBeingBehind(t *testing.T) {
	t.Parallel()
	h := rig.New(t, func(c *config.Config) { c.TimelineCap = 2000 }).Manual()
	h.Follow("bo", "ana", "noisy")
	rig.Must(t, h.Graph.Add(h.Ctx, graph.Mutes, graph.Edge{From: "bo", To: "noisy"}))
	sync := h.FirstPage("bo").Sync
	h.Post("ana", "wanted")
	_, err := h.Publish.Create(h.Ctx, slices.Repeat([]store.Draft{{Author: "noisy", Body: "x"}}, 1100)...)
	rig.Must(t, err)
	h.Drain()
	got, _ := updates(h, "bo", sync)
	rig.Equal(t, "updates", got, rig.List("wanted"))
}
