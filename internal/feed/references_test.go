package feed_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestAChainOfSelfRepliesAnswersWhomItsFirstLinkAnswered(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	first := p.Post("ana", "answer 1", "reply_to", p.Post("stranger", "question"))
	second := p.Post("ana", "answer 2", "reply_to", first)
	p.Post("ana", "answer 3", "reply_to", second)
	p.Post("ana", "thread 2", "reply_to", p.Post("ana", "thread 1"))
	p.Do(http.MethodDelete, "/v1/posts/"+first, "")
	p.Follow("bo", "ana")
	p.Follow("stranger", "ana")
	rig.Equal(t, "a follower's feed", p.Home("bo"), rig.List("thread 2", "thread 1"))
	rig.Equal(t, "the feed of whom she answered", p.Home("stranger"), rig.List("thread 2", "thread 1", "answer 3", "answer 2"))
}

func TestARepostRanksByItsOriginalsScoreUnlessItHasItsOwn(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	original := p.Post("stranger", "original")
	repost := p.Post("ana", "repost", "repost_of", original)
	p.Post("ana", "newer")
	p.Follow("bo", "ana")
	setScore := func(id string, score int) {
		p.Do(http.MethodPost, "/v1/scores", fmt.Sprintf(`{"scores":[{"id":%q,"score":%d}]}`, id, score))
	}
	rig.Equal(t, "unscored", p.Home("bo", "order=top"), rig.List("newer", "repost"))
	setScore(original, 100)
	rig.Equal(t, "by the original's score", p.Home("bo", "order=top"), rig.List("repost", "newer"))
	setScore(repost, 0)
	rig.Equal(t, "by its own", p.Home("bo", "order=top"), rig.List("newer", "repost"))
}

// repostBy has the users numbered from up to to repost the original, in that order.
func repostBy(h rig.Manual, original store.Receipt, from, to int) {
	h.T.Helper()
	var drafts []store.Draft
	for n := from; n < to; n++ {
		drafts = append(drafts, store.Draft{Author: fmt.Sprint("fan", n), Body: fmt.Sprint("by ", n), RepostOf: original.ID})
	}
	for batch := range slices.Chunk(drafts, 1000) {
		_, err := h.Publish.Create(h.Ctx, batch...)
		rig.Must(h.T, err)
	}
}

func TestAViralPostCostsWarmReadsNoQuery(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Config.PostgresURL += "&pool_max_conns=1" // whose counts are then flushed on demand
	r.Config.CacheMB = 1                        // keeps sets of up to 2,048
	p := r.Start(rig.API)
	h := p.Manual()
	lookups := func() (n int) {
		h.Exec("SELECT pg_stat_force_next_flush()")
		rig.Must(t, h.DB.QueryRow(h.Ctx, "SELECT pg_stat_get_numscans('posts_by_original'::regclass)").Scan(&n))
		return n
	}
	originals, err := h.Publish.Create(h.Ctx, store.Draft{Author: "star", Body: "viral"})
	rig.Must(t, err)
	repostBy(h, originals[0].Receipt, 0, 600)
	p.Follow("bo", "fan599", "fan400")
	rig.Equal(t, "feed", p.Home("bo"), rig.List("by 400"))

	repostBy(h, originals[0].Receipt, 600, 602)
	p.Follow("cy", "fan601", "fan600")
	before := lookups()
	rig.Equal(t, "feed", p.Home("bo"), rig.List("by 400"))
	rig.Equal(t, "feed with reposts made since", p.Home("cy"), rig.List("by 600"))
	rig.Equal(t, "lookups of reposts", lookups()-before, 0)

	repostBy(h, originals[0].Receipt, 602, 2100)
	p.Follow("di", "fan2099", "fan2098")
	rig.Equal(t, "feed with more reposts than are kept", p.Home("di"), rig.List("by 2098"))
}
