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
	p := rig.New(t, tinyCaps).Start(rig.All)
	join(p, "ana", "bo")
	want := postMany(p, "ana", "post", p.Config.TimelineCap+50)
	p.Drain()
	for _, query := range list("limit=1", "limit=3", "limit=4", "limit=53", "limit=7&consistency=strong") {
		equal(t, query, p.Home("bo", query), want)
	}
	equal(t, "the cursor of an exactly full last page", p.Page("/v1/users/bo/home?limit=53").Next, "")
}

func TestAPageIsFullWhenTheNewestHundredAreDeletedOrHidden(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.All)
	p.Do(http.MethodPut, "/v1/users/bo/mutes/troll", "")
	join(p, "ana", "bo")
	older := postMany(p, "ana", "older", 6)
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
	for _, state := range list("warm", "cold") {
		page := p.Page("/v1/users/bo/home?limit=5")
		equal(t, state, page.Bodies(), older[:5])
		equal(t, state+", next page", p.Page("/v1/users/bo/home?cursor="+page.Next).Bodies(), older[5:])
		must(t, p.Timelines.Drop(t.Context(), graph.HomeOf(stepwise(t, p.System).number("bo"))))
	}
}

func TestLargeIDsFromOneMillisecondEachShowOnce(t *testing.T) {
	t.Parallel()
	p := rig.New(t, tinyCaps).Start(rig.All)
	join(p, "ana", "bo")
	at := time.Now().Add(-time.Minute).Format(time.RFC3339)
	var want []string
	for i := range 12 {
		want = slices.Insert(want, 0, strconv.Itoa(i))
		id, err := ids.ParsePost("id", p.Post("ana", want[0], "created_at", at))
		must(t, err)
		equal(t, "the id is above 2^53", id > 1<<53, true)
		p.Drain()
		equal(t, "one at a time", p.Home("bo", "limit=1"), want)
	}
}

func TestARepostAppearsOnceHoweverFarApart(t *testing.T) {
	t.Parallel()
	p := rig.New(t, tinyCaps).Start(rig.All)
	p.Follow("rae", "ana", "bo")
	p.Home("rae")
	original := p.Post("stranger", "original")
	first := p.Post("ana", "first repost", "repost_of", original)
	between := postMany(p, "ana", "other", 50)
	p.Post("bo", "second repost", "repost_of", original)
	p.Drain()
	for _, query := range list("limit=10", "consistency=strong") {
		equal(t, query, p.Home("rae", query), append(slices.Clone(between), "first repost"))
	}
	p.Do(http.MethodDelete, "/v1/posts/"+first, "")
	equal(t, "without the first repost", p.Home("rae"), slices.Concat(list("second repost"), between))
}

func TestARepostOfADeletedPostIsGoneInEveryWay(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	original := p.Post("ana", "original")
	repost := p.Post("bo", "repost", "repost_of", original)
	p.Do(http.MethodDelete, "/v1/posts/"+original, "")
	equal(t, "GET", p.Call(http.MethodGet, "/v1/posts/"+repost, "").Status, http.StatusNotFound)
	reply := fmt.Sprintf(`{"author":"cy","body":"reply","reply_to":%q}`, repost)
	equal(t, "reply", p.Call(http.MethodPost, "/v1/posts", reply).Status, http.StatusUnprocessableEntity)
}

func TestTouchFalseLeavesAReaderInactive(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	p := r.Start(rig.API)
	p.Follow("bo", "ana")
	p.Post("ana", "hello")
	active := func() bool { return rig.Into[graph.User](p, http.MethodGet, "/v1/users/bo", "").Active }
	equal(t, "feed", p.Home("bo", "touch=false"), list("hello"))
	equal(t, "active after a look", active(), false)
	equal(t, "keys after a look", timelineKeys(t, r), nil)
	p.Home("bo")
	equal(t, "active after a visit", active(), true)
}

func TestTopOrderKeepsItsCandidatesWhileScoresChange(t *testing.T) {
	t.Parallel()
	p := rig.New(t, tinyCaps).Start(rig.All)
	join(p, "ana", "bo")
	id := map[string]string{}
	score := func(body string, score int) {
		p.Do(http.MethodPost, "/v1/scores", fmt.Sprintf(`{"scores":[{"id":%q,"score":%d}]}`, id[body], score))
	}
	for i, body := range list("a", "b", "c", "d", "e", "f") {
		id[body] = p.Post("ana", body)
		score(body, 100-10*i)
	}
	p.Drain()
	first := p.Page("/v1/users/bo/home?order=top&limit=2")
	equal(t, "first page", first.Bodies(), list("a", "b"))

	id["late"] = p.Post("ana", "late")
	score("late", 9000)
	score("a", 0)
	score("f", 1000)
	p.Do(http.MethodDelete, "/v1/posts/"+id["d"], "")
	p.Drain()
	rest := p.Page("/v1/users/bo/home?order=top&cursor=" + first.Next).Bodies()
	equal(t, "the rest, in any order", slices.Sorted(slices.Values(rest)), list("c", "e", "f"))
	equal(t, "a new walk", p.Home("bo", "order=top&limit=2"), list("late", "f", "b", "c", "e", "a"))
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
	equal(t, "ranking", p.Home("bo", "order=top"), list("old", "recent", "new", "ancient"))
}
