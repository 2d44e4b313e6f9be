package publish_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// behind sends a request while a transaction that has run sql is open. Once the request is waiting
// for that transaction it calls meanwhile, commits, and returns the answer.
func behind(t *testing.T, p *rig.Process, sql string, request func() rig.Response, meanwhile func(pgx.Tx)) (answer rig.Response) {
	var client sync.WaitGroup
	rig.Must(t, pgx.BeginFunc(t.Context(), p.DB, func(tx pgx.Tx) error {
		if _, err := tx.Exec(t.Context(), sql); err != nil {
			return err
		}
		client.Go(func() { answer = request() })
		testenv.Eventually(t, "the request waits", func() (waits bool) {
			rig.Must(t, tx.QueryRow(t.Context(),
				"SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid)))").Scan(&waits))
			return waits
		})
		meanwhile(tx)
		return nil
	}))
	client.Wait()
	return answer
}

func TestAnEditThatLosesToADeleteFindsNoPost(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	id := p.Post("ana", "doomed")
	answer := behind(t, p, "UPDATE posts SET deleted = true WHERE id = "+id, func() rig.Response {
		return p.Call(http.MethodPatch, "/v1/posts/"+id, `{"body":"edited"}`)
	}, func(pgx.Tx) {})
	rig.Equal(t, answer.Body, answer.Status, http.StatusNotFound)
}

func TestLongContentIsStoredBeforeTheOrderLockIsTaken(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	const posts, size = 50, 16_000
	var bodies, drafts []string
	for n := range posts {
		var body strings.Builder // which does not compress
		for body.Len() < size {
			body.WriteString(rand.Text())
		}
		bodies, drafts = append(bodies, body.String()), append(drafts, fmt.Sprintf(`{"author":"ana","external_id":"%d","body":%q}`, n, &body))
	}
	batch := `{"posts":[` + strings.Join(drafts, ",") + `,{"author":"ana","external_id":"short","body":"short"}]}`
	answer := behind(t, p, "SELECT lock_order()", func() rig.Response { return p.Call(http.MethodPost, "/v1/posts/batch", batch) }, func(tx pgx.Tx) {
		var stored int
		rig.Must(t, tx.QueryRow(t.Context(), "SELECT pg_table_size('posts')").Scan(&stored))
		if stored < posts*size {
			t.Errorf("%d bytes are stored as the batch waits for the lock, want %d", stored, posts*size)
		}
	})
	rig.Equal(t, "status", answer.Status, http.StatusCreated)
	rig.Equal(t, "repeated", p.Call(http.MethodPost, "/v1/posts/batch", batch).Status, http.StatusOK)

	stored := p.Page("/v1/users/ana/posts?limit=200").Bodies()
	rig.Equal(t, "posts", len(stored), posts+1)
	for n, body := range bodies {
		rig.Equal(t, "a body is whole and in its place", stored[posts-n] == body, true)
	}
	var rows int
	rig.Must(t, p.DB.QueryRow(t.Context(), "SELECT count(*) FROM posts").Scan(&rows))
	rig.Equal(t, "rows", rows, posts+1)
}

// holdPurges hides erased users but keeps their purge from starting, until release is called.
func holdPurges(p *rig.Process) (release func()) {
	h := p.Manual()
	h.Exec(`
		CREATE FUNCTION skip_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE query_canceled; END';
		CREATE TRIGGER held BEFORE UPDATE ON posts FOR EACH ROW WHEN (NEW.author = 0) EXECUTE FUNCTION skip_row()`)
	return func() { h.Exec("DROP FUNCTION skip_row CASCADE") }
}

func TestRepeatingAPostDoesNotUndoAnErasure(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	requests := rig.List(
		`{"author":"project","actor":"ana","body":"acted","external_id":"1"}`,
		`{"author":"ana","body":"wrote","external_id":"2"}`,
		`{"author":"ana","body":"deleted","external_id":"3"}`)
	for _, request := range requests {
		p.Do(http.MethodPost, "/v1/posts", request)
	}
	p.Do(http.MethodDelete, "/v1/users/ana/posts/3", "")
	refused := func(when string) {
		for _, request := range requests {
			if got := p.Call(http.MethodPost, "/v1/posts", request).Status; got != http.StatusGone {
				t.Errorf("%s, %s got %d, want 410", when, request, got)
			}
		}
		rig.Equal(t, "the user "+when, p.Call(http.MethodGet, "/v1/users/ana", "").Status, http.StatusNotFound)
	}

	release := holdPurges(p)
	p.Call(http.MethodDelete, "/v1/users/ana", "")
	rig.Equal(t, "pending erasures", p.Status().PendingErasures, 1)
	refused("before the purge")
	release()
	rig.Equal(t, "the purge", p.Call(http.MethodDelete, "/v1/users/ana", "").Status, http.StatusNoContent)
	refused("after the purge")

	p.Post("ana", "by the id's next holder", "external_id", "2")
}

func TestARepostThatAwaitsItsPurgeDoesNotHoldItsAuthorsPlace(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	original := p.Post("cy", "original")
	p.Post("project", "for ana", "actor", "ana", "repost_of", original)
	release := holdPurges(p)
	p.Call(http.MethodDelete, "/v1/users/ana", "")
	again := p.Call(http.MethodPost, "/v1/posts", fmt.Sprintf(`{"author":"project","actor":"bo","body":"for bo","repost_of":%q}`, original))
	rig.Equal(t, "status", again.Status, http.StatusCreated)
	release()
	p.Do(http.MethodDelete, "/v1/users/ana", "")
	rig.Equal(t, "posts", p.Page("/v1/users/project/posts").Bodies(), rig.List("for bo"))
}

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
		for _, field := range rig.List("reply_to", "repost_of") {
			request := fmt.Sprintf(`{%s,"body":"x",%q:%q}`, c.who, field, c.target)
			rig.Equal(t, request, p.Call(http.MethodPost, "/v1/posts", request).Status, c.want)
		}
	}
}
