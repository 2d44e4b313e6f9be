package transfer_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/cli"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
	"github.com/fanline/fanline/internal/transfer"
)

// fates is what became of a file's rows.
type fates struct{ Added, Present, Blocked, Removed, Unfollowed int }

// expect runs an import twice, first as a dry run, and checks that both report the same.
func (s site) expect(want fates, run func() transfer.Report) {
	s.t.Helper()
	for _, dryRun := range []bool{true, false} {
		s.importer.DryRun = dryRun
		r := run()
		if got := (fates{r.Added, r.Present(), r.Blocked, r.Removed, r.Unfollowed}); got != want || r.Refused > 0 {
			s.t.Errorf("with DryRun %v, the report says %+v, want %+v; refusals: %v", dryRun, got, want, r.Refusals)
		}
	}
}

func (s site) expectEdges(rel graph.Relation, rows string, want fates) {
	s.t.Helper()
	s.expect(want, func() transfer.Report { return s.edges(rel, "from,to\n"+rows, transfer.EdgeOptions{}) })
}

func (s site) expectPosts(rows string, want fates) {
	s.t.Helper()
	s.expect(want, func() transfer.Report { return s.posts(postsHeader + rows) })
}

const postsHeader = "id,author,body,reply_to,repost_of\n"

func (s site) answers(method, path string, want int) {
	s.t.Helper()
	same(s.t, method+" "+path, want, s.Call(method, path, "").Status)
}

func TestAnImportRestoresNoRemovedEdge(t *testing.T) {
	t.Parallel()
	for rel, list := range map[graph.Relation]string{graph.Follows: "following", graph.Mutes: "mutes", graph.Blocks: "blocks"} {
		t.Run(list, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			ana := "/v1/users/ana/" + list + "/"
			s.expectEdges(rel, "ana,dropped\nana,again\nana,kept\nkept,known\n", fates{Added: 4})
			for _, other := range []string{"dropped", "again", "known", "unknown"} {
				s.Do(http.MethodDelete, ana+other, "")
			}
			s.Do(http.MethodPut, ana+"again", "")

			const file = "ana,dropped\nana,again\nana,kept\nana,known\nana,unknown\ndropped,ana\n"
			s.expectEdges(rel, file, fates{Added: 1, Present: 2, Removed: 3})
			for _, other := range []string{"dropped", "known", "unknown"} {
				s.answers(http.MethodGet, ana+other, http.StatusNotFound)
			}

			s.importer.RestoreRemoved = true
			s.expectEdges(rel, file, fates{Added: 3, Present: 3})
			s.importer.RestoreRemoved = false
			s.expectEdges(rel, file, fates{Present: 6})
		})
	}
}

func TestTheCommandCountsRemovedRowsAndCanRestoreThem(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Do(http.MethodDelete, "/v1/users/ana/following/bo", "")
	says := func(want string, flags ...string) {
		var out strings.Builder
		cmd := cli.Fanline()
		cmd.SetArgs(append([]string{"import", "follows", "-", "--postgres-url=" + s.Config.PostgresURL}, flags...))
		cmd.SetIn(strings.NewReader("ana,bo\n"))
		cmd.SetOut(&out)
		rig.Must(t, cmd.ExecuteContext(t.Context()))
		if !strings.Contains(out.String(), want) {
			t.Errorf("with %q, the import must say %q:\n%s", flags, want, &out)
		}
	}
	says("0 added, 0 already there, 1 left out as removed, 0 refused.\nTo load the removed rows too, pass --restore-removed.")
	says("1 added, 0 already there, 0 refused.", "--restore-removed")
}

func TestARemovalConcernsOnlyItsOwnRelation(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Do(http.MethodDelete, "/v1/users/ana/blocks/bo", "")
	s.expectEdges(graph.Follows, "ana,bo\n", fates{Added: 1})
	s.expectEdges(graph.Mutes, "ana,bo\n", fates{Added: 1})
	s.expectEdges(graph.Blocks, "ana,bo\n", fates{Removed: 1})
	s.answers(http.MethodGet, "/v1/users/ana/following/bo", http.StatusOK)
}

func TestFollowsThatABlockEndedStayEnded(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Follow("ana", "bo", "cy")
	s.Do(http.MethodPut, "/v1/users/ana/blocks/bo", "")
	s.expectEdges(graph.Blocks, "cy,ana\n", fates{Added: 1, Unfollowed: 1})

	const follows = "ana,bo\nbo,ana\nana,cy\n"
	s.expectEdges(graph.Follows, follows, fates{Blocked: 3})
	s.Do(http.MethodDelete, "/v1/users/ana/blocks/bo", "")
	s.expectEdges(graph.Follows, follows, fates{Blocked: 1, Removed: 2})
	s.Do(http.MethodDelete, "/v1/users/cy/blocks/ana", "")
	s.expectEdges(graph.Follows, follows, fates{Removed: 3})
}

func TestAnImportStoresNoPostWhoseDeleteCameFirst(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Follow("reader", "ana", "bo", "cy")
	for _, path := range []string{"ana/posts/1", "ana/posts/2", "newcomer/posts/6"} {
		s.answers(http.MethodDelete, "/v1/users/"+path, http.StatusNotFound)
	}
	s.Post("ana", "posted since", "external_id", "2")

	const file = "1,ana,deleted,,\n2,ana,posted since,,\n3,bo,an answer,1,\n4,bo,,,1\n5,cy,kept,,\n6,newcomer,deleted,,\n"
	s.expectPosts(file, fates{Added: 3, Present: 1, Removed: 2})
	s.expectPosts(file, fates{Present: 4, Removed: 2})
	s.shows("reader", "kept", "posted since")
	s.answers(http.MethodGet, "/v1/users/bo/posts/3", http.StatusOK)
	s.expectPosts("1,cy,another author's,,\n", fates{Added: 1})

	s.Post("ana", "the id is still free", "external_id", "1")
	s.importer.RestoreRemoved = true
	s.expectPosts("6,newcomer,restored,,\n", fates{Added: 1})
	s.answers(http.MethodGet, "/v1/users/newcomer/posts/6", http.StatusOK)
}

func TestADeleteOvertakesAnImportThatHasMadeItsPlan(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	s := newSite(t)
	s.Follow("reader", "ana")
	s.importer.Progress = func(_, _ int64) { s.answers(http.MethodDelete, "/v1/users/ana/posts/2", http.StatusNotFound) }
	report := s.posts(postsHeader + "1,ana,first,,\n2,ana,deleted,,\n3,ana,third,,\n")
	same(t, "added and removed", []int{2, 1}, []int{report.Added, report.Removed})
	s.shows("reader", "third", "first")
}

// pauseInserts makes each insert into a table wait, with its transaction open, until resume is called.
func (s site) pauseInserts(table string) (resume func()) {
	s.t.Helper()
	ctx := s.t.Context()
	_, err := s.DB.Exec(ctx, `
		CREATE OR REPLACE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS $$
		BEGIN PERFORM pg_advisory_xact_lock_shared(hashtext(TG_TABLE_NAME)); RETURN NULL; END $$;
		CREATE TRIGGER pause AFTER INSERT ON `+table+` EXECUTE FUNCTION pause()`)
	rig.Must(s.t, err)
	holder, err := pgx.Connect(ctx, s.Config.PostgresURL)
	rig.Must(s.t, err)
	resume = func() { _ = holder.Close(context.Background()) }
	s.t.Cleanup(resume)
	_, err = holder.Exec(ctx, "SELECT pg_advisory_lock(hashtext($1))", table)
	rig.Must(s.t, err)
	return resume
}

// awaitWaiting waits until n sessions are waiting for an advisory lock.
func (s site) awaitWaiting(n int) {
	s.t.Helper()
	testenv.Eventually(s.t, "sessions wait for a lock", func() bool {
		var waiting int
		rig.Must(s.t, s.DB.QueryRow(s.t.Context(),
			"SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'").Scan(&waiting))
		return waiting == n
	})
}

// The unfollow finds no users, and the import finds no record of the unfollow.
func TestAnUnfollowHoldsAgainstABatchThatMissedIt(t *testing.T) {
	t.Parallel()
	s := newQuietSite(t)
	resumeUnfollow := s.pauseInserts("removed_edges")
	var unfollow errgroup.Group
	unfollow.Go(func() error { return s.Graph.Remove(t.Context(), graph.Follows, graph.Edge{From: "ana", To: "bo"}) })
	s.awaitWaiting(1)
	same(t, "added", 1, s.edges(graph.Follows, "ana,bo\n", transfer.EdgeOptions{}).Added)
	resumeUnfollow()
	rig.Must(t, unfollow.Wait())
	s.answers(http.MethodGet, "/v1/users/ana/following/bo", http.StatusNotFound)
}

// The delete finds no post, as the batch that stores it has yet to commit.
func TestADeleteHoldsAgainstABatchThatMissedIt(t *testing.T) {
	t.Parallel()
	s := newQuietSite(t)
	resumeImport := s.pauseInserts("posts")
	var both errgroup.Group
	both.Go(func() error {
		_, err := s.importer.Posts(t.Context(), strings.NewReader(postsHeader+"1,ana,deleted,,\n"), transfer.PostOptions{})
		return err
	})
	s.awaitWaiting(1)
	both.Go(func() error { return s.Publish.DeleteExternal(t.Context(), "ana", "1") })
	s.awaitWaiting(2)
	resumeImport()
	rig.Must(t, both.Wait())
	same(t, "ana's posts", nil, s.Page("/v1/users/ana/posts").Bodies())
}

// newQuietSite runs only the API, so that no background work waits for a lock.
func newQuietSite(t *testing.T) site {
	t.Helper()
	p := rig.New(t).Start(rig.API)
	return site{p, app.NewImporter(p.DB, p.Config), t}
}
