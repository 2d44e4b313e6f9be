package feed_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestPagingPastTheCapGivesEveryPostOnce(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.TinyCaps).Start(rig.API | rig.Worker)
	p.Manual().Join("ana", "bo")
	want := p.PostMany("ana", "post", p.Config.TimelineCap+50)
	p.Drain()
	for _, query := range rig.List("limit=1", "limit=3", "limit=4", "limit=53") {
		rig.Equal(t, query, p.Delivered("bo", query), want)
	}
	rig.Equal(t, "strong", p.Home("bo", "limit=7&consistency=strong"), want)
	rig.Equal(t, "the cursor of an exactly full last page", p.Page("/v1/users/bo/home?limit=53").Next, "")
}

func TestAPageIsFullWhenTheNewestHundredAreDeletedOrHidden(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.All)
	p.Do(http.MethodPut, "/v1/users/bo/mutes/troll", "")
	p.Manual().Join("ana", "bo")
	older := p.PostMany("ana", "older", 6)
	stranger := p.Post("stranger", "unseen")
	var doomed []string
	for range 34 {
		doomed = append(doomed, p.Post("ana", "deleted"))
		p.Post("ana", "muted", "actor", "troll")
		p.Post("ana", "stray", "reply_to", stranger)
	}
	p.Drain()
	for _, id := range doomed {
		p.Do(http.MethodDelete, "/v1/posts/"+id, "")
	}
	for _, state := range rig.List("warm", "cold") {
		page := p.Page("/v1/users/bo/home?limit=5")
		rig.Equal(t, state, page.Bodies(), older[:5])
		rig.Equal(t, state+", next page", p.Page("/v1/users/bo/home?cursor="+page.Next).Bodies(), older[5:])
		rig.Must(t, p.Timelines.Drop(t.Context(), graph.HomeOf(p.Manual().Number("bo"))))
	}
}

func TestLargeIDsFromOneMillisecondEachShowOnce(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.TinyCaps).Start(rig.API | rig.Worker)
	p.Manual().Join("ana", "bo")
	at := time.Now().Add(-time.Minute).Format(time.RFC3339)
	var want []string
	for i := range 12 {
		want = slices.Insert(want, 0, strconv.Itoa(i))
		id, err := ids.ParsePost("id", p.Post("ana", want[0], "created_at", at))
		rig.Must(t, err)
		rig.Equal(t, "the id is above 2^53", id > 1<<53, true)
		p.Drain()
		rig.Equal(t, "one at a time", p.Delivered("bo", "limit=1"), want)
	}
}

func TestARepostAppearsOnceHoweverFarApart(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.TinyCaps).Start(rig.API | rig.Worker)
	p.Follow("rae", "ana", "bo")
	p.Manual().Warm("rae")
	original := p.Post("stranger", "original")
	first := p.Post("ana", "first repost", "repost_of", original)
	between := p.PostMany("ana", "other", 50)
	p.Post("bo", "second repost", "repost_of", original)
	p.Drain()
	for _, query := range rig.List("limit=10", "consistency=strong") {
		rig.Equal(t, query, p.Home("rae", query), append(slices.Clone(between), "first repost"))
	}
	p.Do(http.MethodDelete, "/v1/posts/"+first, "")
	rig.Equal(t, "without the first repost", p.Delivered("rae"), slices.Concat(rig.List("second repost"), between))
}

func TestARepostOfADeletedPostIsGoneInEveryWay(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	original := p.Post("ana", "original")
	repost := p.Post("bo", "repost", "repost_of", original)
	p.Do(http.MethodDelete, "/v1/posts/"+original, "")
	rig.Equal(t, "GET", p.Call(http.MethodGet, "/v1/posts/"+repost, "").Status, http.StatusNotFound)
	reply := fmt.Sprintf(`{"author":"cy","body":"reply","reply_to":%q}`, repost)
	rig.Equal(t, "reply", p.Call(http.MethodPost, "/v1/posts", reply).Status, http.StatusUnprocessableEntity)
}

func TestTouchFalseLeavesAReaderInactive(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	p := r.Start(rig.API)
	p.Follow("bo", "ana")
	p.Post("ana", "hello")
	active := func() bool { return rig.Into[graph.User](p, http.MethodGet, "/v1/users/bo", "").Active }
	rig.Equal(t, "feed", p.Home("bo", "touch=false"), rig.List("hello"))
	rig.Equal(t, "active after a look", active(), false)
	rig.Equal(t, "keys after a look", r.TimelineKeys(), nil)
	p.Home("bo")
	rig.Equal(t, "active after a visit", active(), true)
}

func TestTopOrderKeepsItsCandidatesWhileScoresChange(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.TinyCaps).Start(rig.API | rig.Worker)
	p.Manual().Join("ana", "bo")
	id := map[string]string{}
	score := func(body string, score int) {
		p.Do(http.MethodPost, "/v1/scores", fmt.Sprintf(`{"scores":[{"id":%q,"score":%d}]}`, id[body], score))
	}
	for i, body := range rig.List("a", "b", "c", "d", "e", "f") {
		id[body] = p.Post("ana", body)
		score(body, 100-10*i)
	}
	p.Drain()
	first := p.Page("/v1/users/bo/home?order=top&limit=2")
	rig.Equal(t, "first page", first.Bodies(), rig.List("a", "b"))

	id["late"] = p.Post("ana", "late")
	score("late", 9000)
	score("a", 0)
	score("f", 1000)
	p.Do(http.MethodDelete, "/v1/posts/"+id["d"], "")
	p.Drain()
	rest := p.Page("/v1/users/bo/home?order=top&cursor=" + first.Next).Bodies()
	rig.Equal(t, "the rest, in any order", slices.Sorted(slices.Values(rest)), rig.List("c", "e", "f"))
	rig.Equal(t, "a new walk", p.Delivered("bo", "order=top&limit=2"), rig.List("late", "f", "b", "c", "e", "a"))
}

func TestTopOrderDecaysScoresWithAge(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	p.Follow("bo", "ana")
	// (score + 1) / (hours + 2)^1.5 gives 7/8, 60/64, 1/2.83 and 100/1000.
	for body, post := range map[string]struct{ hours, score int }{"recent": {2, 6}, "old": {14, 59}, "new": {0, 0}, "ancient": {98, 99}} {
		at := time.Now().Add(-time.Duration(post.hours) * time.Hour).Format(time.RFC3339)
		p.Do(http.MethodPost, "/v1/posts", fmt.Sprintf(`{"author":"ana","body":%q,"created_at":%q,"score":%d}`, body, at, post.score))
	}
	rig.Equal(t, "ranking", p.Home("bo", "order=top"), rig.List("old", "recent", "new", "ancient"))
}
