package cli_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fanline/fanline/internal/testkit/rig"
)

// restored imports s's export into a fresh database, and checks that it exports to the same bytes.
func (s importSite) restored() importSite {
	s.t.Helper()
	files, fresh := s.export(), newImportSite(s.t)
	for _, kind := range []string{"posts", "blocks", "mutes", "follows"} {
		fresh.imports(files[kind], "0 already there, 0 refused", kind)
		s.imports(files[kind], ": 0 added", kind)
	}
	if diff := cmp.Diff(files, fresh.export()); diff != "" {
		s.t.Errorf("the second export differs (-first +second):\n%s", diff)
	}
	return fresh
}

func TestTheSameDataExportsToTheSameBytes(t *testing.T) {
	t.Parallel()
	s := newImportSite(t)
	for _, user := range []string{"zed", "mo", "Kim", "ana"} {
		s.Follow(user, "zoë", "lee")
		s.Do(http.MethodPut, rig.User(user)+"/mutes/nat", "")
		s.Do(http.MethodPut, rig.User(user)+"/blocks/olu", "")
		s.Post(user, "hello", "external_id", "1")
	}
	s.restored()
}

func TestAnExportImportsAfterAFastClock(t *testing.T) {
	t.Parallel()
	s := newImportSite(t)
	s.Follow("reader", "kim")
	edited := s.Post("kim", "edited by the fast clock")
	s.Drain()
	// The second post is as publishing leaves it, once the clock is right and ids still run ahead.
	_, err := s.DB.Exec(t.Context(), `
		WITH fast AS (SELECT now() + interval '1 hour' AS at),
		edit AS (UPDATE posts SET edited_at = at FROM fast WHERE id = $1::text::bigint RETURNING author)
		INSERT INTO posts (id, author, created_at, body)
		SELECT post_id_at(at), author, at, 'dated by the fast clock' FROM fast, edit UNION ALL
		SELECT post_id_at(at) + 1, author, now(), 'posted afterwards' FROM fast, edit`, edited)
	rig.Must(t, err)
	s.has("the restored feed", []string{"posted afterwards", "dated by the fast clock", "edited by the fast clock"}, s.restored().Home("reader"))
}

func TestImportedSelfRepliesAnswerWhomTheFirstDid(t *testing.T) {
	t.Parallel()
	s := newImportSite(t)
	s.Follow("bo", "ana")
	s.Follow("cy", "ana", "stranger")
	s.imports(`id,author,body,created_at,reply_to,deleted
4,ana,third,2023-01-04,3,
1,stranger,question,2023-01-01,,
2,ana,first,2023-01-02,1,
3,ana,second,2023-01-03,2,true
5,ana,thread,2023-01-05,,
6,ana,goes on,2023-01-06,5,
`, "6 added", "posts")
	s.imports("author,body,created_at,reply_to\nana,fourth,2023-01-07,4\n", "1 added", "posts")
	s.has("the feed without the stranger", []string{"goes on", "thread"}, s.Home("bo"))
	s.has("the feed with them", []string{"fourth", "goes on", "thread", "third", "first", "question"}, s.Home("cy"))
}

func TestChainsOfRepliesSurviveAnExport(t *testing.T) {
	t.Parallel()
	s := newImportSite(t)
	s.Follow("bo", "ana", "di")
	s.Follow("cy", "ana", "di", "stranger", "vera")
	// chain posts a question and two links, and di's reply to the first. It returns the first link.
	chain := func(name, asker string, fields ...string) string {
		first := s.Post("ana", name+" 1", slices.Concat(fields, []string{"reply_to", s.Post(asker, name+"?")})...)
		s.Post("ana", name+" 2", "reply_to", first)
		s.Post("di", name+" aside", "reply_to", first)
		return first
	}
	chain("whole", "stranger")
	s.Do(http.MethodDelete, "/v1/posts/"+chain("deleted", "stranger"), "")
	chain("acted", "stranger", "actor", "vera")
	chain("orphaned", "vera")
	s.Do(http.MethodDelete, "/v1/users/vera", "")
	s.Drain()

	fresh := s.restored()
	fresh.has("the feed without the stranger", []string{"orphaned aside", "acted aside", "deleted aside", "whole aside"}, fresh.Home("bo"))
	fresh.has("the feed with them", s.Home("cy"), fresh.Home("cy"))
}
