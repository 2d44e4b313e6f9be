package feed_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestNobodyRepliesOrRepostsAcrossABlock(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	anas, bos := p.Post("ana", "by ana"), p.Post("bo", "by bo")
	acted, relayed := p.Post("project", "ana did this", "actor", "ana"), p.Post("cy", "", "repost_of", anas)
	p.Do(http.MethodPut, "/v1/users/ana/blocks/bo", "")
	p.Do(http.MethodPut, "/v1/users/ana/mutes/di", "")
	for _, c := range []struct {
		who, target string
		want        int
	}{
		{`"author":"bo"`, anas, http.StatusConflict},
		{`"author":"ana"`, bos, http.StatusConflict},
		{`"author":"bo"`, acted, http.StatusConflict},
		{`"author":"bo"`, relayed, http.StatusConflict},
		{`"author":"topic","actor":"bo"`, anas, http.StatusConflict},
		{`"author":"di"`, anas, http.StatusCreated},
	} {
		for _, field := range list("reply_to", "repost_of") {
			request := fmt.Sprintf(`{%s,"body":"x",%q:%q}`, c.who, field, c.target)
			equal(t, request, p.Call(http.MethodPost, "/v1/posts", request).Status, c.want)
		}
	}
}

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
	equal(t, "a follower's feed", p.Home("bo"), list("thread 2", "thread 1"))
	equal(t, "the feed of whom she answered", p.Home("stranger"), list("thread 2", "thread 1", "answer 3", "answer 2"))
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
	equal(t, "unscored", p.Home("bo", "order=top"), list("newer", "repost"))
	setScore(original, 100)
	equal(t, "by the original's score", p.Home("bo", "order=top"), list("repost", "newer"))
	setScore(repost, 0)
	equal(t, "by its own", p.Home("bo", "order=top"), list("newer", "repost"))
}

// repostBy has the users numbered from up to to repost the original, in that order.
func (h byHand) repostBy(original store.Receipt, from, to int) {
	h.t.Helper()
	var drafts []store.Draft
	for n := from; n < to; n++ {
		drafts = append(drafts, store.Draft{Author: fmt.Sprint("fan", n), Body: fmt.Sprint("by ", n), RepostOf: original.ID})
	}
	for batch := range slices.Chunk(drafts, 1000) {
		_, err := h.Publish.Create(h.ctx, batch...)
		must(h.t, err)
	}
}

func TestAViralPostCostsWarmReadsNoQuery(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Config.PostgresURL += "&pool_max_conns=1" // whose counts are then flushed on demand
	r.Config.CacheMB = 1                        // keeps sets of up to 2,048
	p := r.Start(rig.API)
	h := stepwise(t, p.System)
	lookups := func() (n int) {
		h.exec("SELECT pg_stat_force_next_flush()")
		must(t, h.DB.QueryRow(h.ctx, "SELECT pg_stat_get_numscans('posts_by_original'::regclass)").Scan(&n))
		return n
	}
	originals, err := h.Publish.Create(h.ctx, store.Draft{Author: "star", Body: "viral"})
	must(t, err)
	h.repostBy(originals[0].Receipt, 0, 600)
	p.Follow("bo", "fan599", "fan400")
	equal(t, "feed", p.Home("bo"), list("by 400"))

	h.repostBy(originals[0].Receipt, 600, 602)
	p.Follow("cy", "fan601", "fan600")
	before := lookups()
	equal(t, "feed", p.Home("bo"), list("by 400"))
	equal(t, "feed with reposts made since", p.Home("cy"), list("by 600"))
	equal(t, "lookups of reposts", lookups()-before, 0)

	h.repostBy(originals[0].Receipt, 602, 2100)
	p.Follow("di", "fan2099", "fan2098")
	equal(t, "feed with more reposts than are kept", p.Home("di"), list("by 2098"))
}
