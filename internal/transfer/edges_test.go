package transfer_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
	"github.com/fanline/fanline/internal/transfer"
)

func TestWarmReadersSeeImportedEdges(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, author := range []string{"bo", "cy", "di"} {
		s.Post(author, author)
	}
	s.Follow("ana", "bo")
	s.shows("ana", "bo")

	const file = "ana,bo\nana,cy\nana,di\nana,cy\n"
	counted(t, s.edges(graph.Follows, file, transfer.EdgeOptions{}), counts{Added: 2, Present: 2})
	s.shows("ana", "di", "cy", "bo")
	s.Post("cy", "pushed")
	s.shows("ana", "pushed", "di", "cy", "bo")

	counted(t, s.edges(graph.Mutes, `{"other":"cy","reader":"ana"}`, transfer.EdgeOptions{}), counts{Added: 1})
	counted(t, s.edges(graph.Blocks, "di,ana\n", transfer.EdgeOptions{}), counts{Added: 1})
	s.shows("ana", "bo")
	counted(t, s.edges(graph.Follows, file, transfer.EdgeOptions{}), counts{Present: 3, Blocked: 1})
	same(t, "ana's follows", 2, rig.Into[graph.User](s.Process, http.MethodGet, rig.User("ana"), "").Following)
}

func TestEdgeOptionsAndBadRows(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.edges(graph.Follows, "a,b\n", transfer.EdgeOptions{Reverse: true})
	counted(t, s.edges(graph.Follows, "c,d\nd,c\n", transfer.EdgeOptions{Mutual: true}), counts{Added: 2, Present: 2})
	for edge, want := range map[string]int{"a/following/b": 404, "b/following/a": 200, "c/following/d": 200, "d/following/c": 200} {
		same(t, edge, want, s.Call(http.MethodGet, "/v1/users/"+edge, "").Status)
	}

	report := s.edges(graph.Mutes, "reader,other\na,a\na\na,"+strings.Repeat("x", 129)+"\na,b\n", transfer.EdgeOptions{})
	refused(t, report, map[int]string{2: "someone else", 3: "does not have 2", 4: "128 bytes"})
	same(t, "added", 1, report.Added)

	report = s.edges(graph.Follows, `{"follower":"a","author":7}
{"follower":"a","author":{}}
{"who":"a","whom":"b"}
{"follower":"a"`, transfer.EdgeOptions{})
	refused(t, report, map[int]string{2: "string or a number", 3: "no column is known", 4: "not one JSON object"})
	same(t, "added", 1, report.Added)
}

func TestEdgesSpanBatches(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var file strings.Builder
	for i := range 60_000 {
		fmt.Fprintln(&file, i%300, i/300%190) // the last 3,000 repeat the first
	}
	counted(t, s.edges(graph.Follows, file.String(), transfer.EdgeOptions{}), counts{Added: 57_000, Present: 3000})
	user := rig.Into[graph.User](s.Process, http.MethodGet, rig.User("0"), "")
	same(t, "followers and follows", [2]int64{300, 190}, [2]int64{user.Followers, user.Following})
}

func TestAnErasureDuringABatchLeavesNoEdge(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Follow("ana", "cy")
	s.Post("bo", "hi")
	number := func(query string) (n int) {
		rig.Must(t, s.DB.QueryRow(t.Context(), query).Scan(&n))
		return n
	}
	const waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
	// Holding the reader's row stalls the batch after it has numbered the author.
	stall, err := s.DB.Begin(t.Context())
	rig.Must(t, err)
	defer func() { _ = stall.Rollback(t.Context()) }()
	_, err = stall.Exec(t.Context(), "SELECT FROM users WHERE name = 'ana' FOR NO KEY UPDATE")
	rig.Must(t, err)

	var racers errgroup.Group
	racers.Go(func() error {
		_, err := s.importer.Edges(t.Context(), graph.Follows, strings.NewReader("ana,bo\n"), transfer.EdgeOptions{})
		return err
	})
	testenv.Eventually(t, "the batch stalls", func() bool { return number(waiting) == 1 })
	erased := make(chan struct{}, 1)
	racers.Go(func() error {
		_, err := s.Ops.Erase(t.Context(), "bo")
		erased <- struct{}{}
		return err
	})
	testenv.Eventually(t, "the erasure waits or ends", func() bool { return len(erased) == 1 || number(waiting) >= 2 })
	rig.Must(t, stall.Rollback(t.Context()))
	rig.Must(t, racers.Wait())
	same(t, "follows left", 1, number("SELECT count(*) FROM follows"))
}

func TestTheFollowLimitStopsAnImport(t *testing.T) {
	t.Parallel()
	s := newSite(t, func(c *config.Config) { c.MaxFollowing = 1 })
	_, err := s.importer.Edges(t.Context(), graph.Follows, strings.NewReader("a,b\na,c\n"), transfer.EdgeOptions{})
	if err == nil || !strings.Contains(err.Error(), "FANLINE_MAX_FOLLOWING") {
		t.Errorf("got %v, want the limit named", err)
	}
}
