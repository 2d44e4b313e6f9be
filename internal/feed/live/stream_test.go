package live_test

import (
	"bufio"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
)

// listener is a client of a stream. It reads only when asked to.
type listener struct {
	t      *testing.T
	lines  *bufio.Reader
	lastID string
	hangUp func()
}

func listen(t *testing.T, p *rig.Process, reader, lastID string) *listener {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.URL+rig.User(reader)+"/home/stream", nil)
	rig.Must(t, err)
	req.Header.Set("Authorization", "Bearer "+rig.Key)
	if lastID != "" {
		req.Header.Set("Last-Event-ID", lastID)
	}
	resp, err := http.DefaultClient.Do(req) //nolint:bodyclose // cancel closes it
	rig.Must(t, err)
	rig.Equal(t, "status", resp.StatusCode, http.StatusOK)
	return &listener{t: t, lines: bufio.NewReader(resp.Body), hangUp: cancel}
}

// next returns the next n events: a post's body, or "reset".
func (l *listener) next(n int) (events []string) {
	l.t.Helper()
	for name := ""; len(events) < n; {
		line, err := l.lines.ReadString('\n')
		rig.Must(l.t, err)
		switch field, value, _ := strings.Cut(strings.TrimSpace(line), ": "); {
		case field == "event":
			name = value
		case field == "id":
			l.lastID = value
		case field == "data" && name == "post":
			var post store.Document
			rig.Must(l.t, json.Unmarshal([]byte(value), &post))
			events = append(events, post.Body)
		case field == "data":
			events = append(events, name)
		}
	}
	return events
}

func TestAStreamCarriesPostsFromAnotherPodAndResumes(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	a, b := r.Start(rig.API), r.Start(rig.API)
	a.Follow("bo", "ana")
	a.Post("ana", "before")
	l := listen(t, b, "bo", "")
	a.Post("stranger", "not followed")
	a.Post("ana", "live")
	rig.Equal(t, "live", l.next(1), rig.List("live"))
	l.hangUp()

	b.Post("ana", "missed 1")
	b.Do(http.MethodDelete, "/v1/posts/"+b.Post("ana", "deleted"), "")
	b.Post("ana", "missed 2")
	l = listen(t, a, "bo", l.lastID)
	b.Post("ana", "live again")
	rig.Equal(t, "resumed", l.next(3), rig.List("missed 1", "missed 2", "live again"))
}

func TestAStreamObeysUnfollowsAndMutesAtOnce(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	a, b := r.Start(rig.API), r.Start(rig.API)
	a.Follow("bo", "ana", "cy")
	l := listen(t, b, "bo", "")
	a.Do(http.MethodDelete, "/v1/users/bo/following/ana", "")
	a.Post("ana", "unfollowed")
	a.Post("cy", "first")
	rig.Equal(t, "after an unfollow", l.next(2), rig.List("reset", "first"))
	a.Do(http.MethodPut, "/v1/users/bo/mutes/troll", "")
	a.Post("cy", "muted", "actor", "troll")
	a.Post("cy", "second")
	rig.Equal(t, "after a mute", l.next(2), rig.List("reset", "second"))
}

func TestAStreamDropsAPostDeletedWhileItWaited(t *testing.T) {
	t.Parallel()
	h := rig.New(t).Manual()
	h.Follow("bo", "ana")
	next := stream(h, "bo")
	doomed := h.Post("ana", "deleted")
	h.Post("ana", "kept")
	h.FirstPage("bo") // the cache sees both, and hands them to the stream
	rig.Must(t, h.Posts.Delete(t.Context(), doomed))
	rig.Equal(t, "events", next(), rig.List("kept"))
}

func TestAStreamOutlivesARedisRestart(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	p := r.Start(rig.All)
	p.Follow("bo", "ana")
	l := listen(t, p, "bo", "")
	r.Redis.Kill()
	p.Post("ana", "while it is down")
	rig.Equal(t, "without Redis", l.next(1), rig.List("while it is down"))
	rig.Must(t, r.Redis.Restart(t.Context()))
	rig.Must(t, p.Fanout.ClaimRedis(t.Context())) // spares the wait for the process to notice
	p.Post("ana", "after")
	rig.Equal(t, "with a new Redis", l.next(1), rig.List("after"))
}

func TestAClientThatStopsReadingHarmsNoOne(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	p.Follow("bo", "ana")
	listen(t, p, "bo", "")
	quick := listen(t, p, "bo", "")
	body := strings.Repeat("x", 60_000)
	for range 12 { // 7 MB, more than the stalled connection's buffers hold
		_, err := p.Publish.Create(t.Context(), slices.Repeat([]store.Draft{{Author: "ana", Body: body}}, 10)...)
		rig.Must(t, err)
		rig.Equal(t, "the quick client keeps up", slices.Equal(quick.next(10), slices.Repeat(rig.List(body), 10)), true)
	}
}

func TestAStreamThatFallsBehindCatchesUpWithoutAGap(t *testing.T) {
	t.Parallel()
	h := rig.New(t).Manual()
	h.Follow("bo", "ana")
	next := stream(h, "bo")
	var want []string
	var drafts []store.Draft
	for i := range 600 {
		want, drafts = append(want, strconv.Itoa(i)), append(drafts, store.Draft{Author: "ana", Body: strconv.Itoa(i)})
	}
	_, err := h.Publish.Create(t.Context(), drafts...)
	rig.Must(t, err)
	rig.Equal(t, "events", next(), want)
}

// stream opens a stream at the present, and returns a way to get the bodies of its next events.
func stream(h rig.Manual, reader string) (next func() []string) {
	stream, err := h.Live.Stream(h.Ctx, rig.As(reader), "since", "")
	rig.Must(h.T, err)
	next = func() []string {
		events, err := stream.Next(h.Ctx, time.Second)
		rig.Must(h.T, err)
		var items []store.Item
		for _, event := range events {
			rig.Equal(h.T, "reset", event.Reset, false)
			items = append(items, event.Item)
		}
		return h.Bodies(items)
	}
	rig.Equal(h.T, "events on opening", next(), nil)
	return next
}
