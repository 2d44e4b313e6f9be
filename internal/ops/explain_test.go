package ops_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/ops"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestExplainGivesTheOneReason(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	m := p.Manual()
	p.Follow("me", "ana", "bob", "muted", "star", "rare", "gone")
	p.Follow("away", "ana")
	p.Do(http.MethodPut, rig.User("me")+"/mutes/muted", "")
	m.SetTier("star", graph.Pull, time.Hour)
	plain, stranger, deleted := p.Post("ana", "plain"), p.Post("stranger", "far"), p.Post("ana", "regret")
	orphan, erased := p.Post("bob", "", "repost_of", deleted), p.Post("gone", "bye")
	p.Do(http.MethodDelete, "/v1/posts/"+deleted, "")
	m.Exec("WITH hidden AS (UPDATE users SET name = NULL WHERE name = 'gone' RETURNING id) SELECT log_changes('erase', ARRAY[id]) FROM hidden") // hidden, and not yet purged
	rig.Must(t, p.Graph.Touch(t.Context(), m.Number("me")))
	m.Exec("UPDATE follows SET push = false WHERE author = (SELECT id FROM users WHERE name = 'rare')")
	p.Home("me")

	type verdict struct {
		InFeed bool
		Reason feed.Reason
		Route  ops.Route
	}
	for _, c := range []struct {
		user, post string
		want       verdict
	}{
		{"me", plain, verdict{true, "followed", "pushed"}},
		{"me", p.Post("ana", "no worker runs"), verdict{true, "pending", "pushed"}},
		{"me", p.Post("star", "big"), verdict{true, "followed", "pull_tier"}},
		{"me", p.Post("rare", "seldom read"), verdict{true, "followed", "adaptive_pull"}},
		{"away", plain, verdict{true, "followed", "reader_inactive"}},
		{"me", "12345", verdict{Reason: "no_such_post"}},
		{"me", deleted, verdict{Reason: "deleted"}},
		{"me", erased, verdict{Reason: "author_erased"}},
		{"me", orphan, verdict{Reason: "original_gone"}},
		{"me", stranger, verdict{Reason: "not_followed"}},
		{"me", p.Post("muted", "noise"), verdict{Reason: "muted_or_blocked"}},
		{"me", p.Post("ana", "re", "reply_to", stranger), verdict{Reason: "reply_to_stranger"}},
		{"me", p.Post("bob", "", "repost_of", plain), verdict{Reason: "appeared_earlier"}},
	} {
		id, err := ids.ParsePost("post", c.post)
		rig.Must(t, err)
		got, err := p.Ops.Explain(t.Context(), c.user, id)
		rig.Must(t, err)
		rig.Expect(t, verdict{got.InFeed, got.Reason, got.Route}, c.want)
		rig.Expect(t, strings.Contains(p.Do(http.MethodGet, rig.User(c.user)+"/home?touch=false", ""), `{"id":"`+c.post), c.want.InFeed)
	}
}
