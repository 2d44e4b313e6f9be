package cli_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fanline/fanline/internal/cli"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/testkit/rig"
)

// importSite is a database that tests import into and export from, with an API beside it.
type importSite struct {
	*rig.Process
	t *testing.T
}

// newImportSite runs no scheduler, so an erasure too large for one step stays pending.
func newImportSite(t *testing.T) importSite {
	t.Helper()
	return importSite{rig.New(t).Start(rig.API | rig.Worker), t}
}

// tryImport returns all that the command printed, its error included.
func (s importSite) tryImport(file string, args ...string) (string, error) {
	return s.importFrom(strings.NewReader(file), args...)
}

func (s importSite) importFrom(file io.Reader, args ...string) (string, error) {
	var out strings.Builder
	cmd := cli.Fanline()
	cmd.SetArgs(append([]string{"import", args[0], "-", "--postgres-url=" + s.Config.PostgresURL}, args[1:]...))
	cmd.SetIn(file)
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	err := cmd.ExecuteContext(s.t.Context())
	if err != nil {
		out.WriteString(err.Error())
	}
	return out.String(), err
}

// imports checks that an import succeeds and says something.
func (s importSite) imports(file, says string, args ...string) {
	s.t.Helper()
	if out, err := s.tryImport(file, args...); err != nil || !strings.Contains(out, says) {
		s.t.Errorf("import %v must succeed and say %q:\n%s", args, says, out)
	}
}

func (s importSite) has(what string, want, got []string) {
	s.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		s.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (s importSite) texts(query string, args ...any) []string {
	s.t.Helper()
	texts, err := pg.Column[string](s.t.Context(), s.DB, query, args...)
	rig.Must(s.t, err)
	return texts
}

// stored lists the edges, and then the live posts.
func (s importSite) stored() []string {
	s.t.Helper()
	return s.texts(`
		(SELECT a.name || e.verb || b.name FROM (
			SELECT follower, ' follows ' AS verb, author FROM follows UNION ALL SELECT reader, ' blocks ', other FROM blocks) e
		JOIN users a ON a.id = e.follower JOIN users b ON b.id = e.author ORDER BY 1)
		UNION ALL (SELECT author_name || ': ' || body || coalesce(data, '') FROM live_posts ORDER BY id)`)
}

// export returns the files of an export, by kind.
func (s importSite) export() map[string]string {
	s.t.Helper()
	dir := s.t.TempDir()
	_, err := execute(s.t.Context(), "export", dir, "--postgres-url="+s.Config.PostgresURL)
	rig.Must(s.t, err)
	files := map[string]string{}
	for _, kind := range []string{"follows", "mutes", "blocks", "posts"} {
		text, err := os.ReadFile(filepath.Join(dir, kind+".jsonl"))
		rig.Must(s.t, err)
		files[kind] = string(text)
	}
	return files
}

func TestImportsNeverGuess(t *testing.T) {
	t.Parallel()
	for name, tt := range map[string]struct {
		kind, file string
		stop       string // what the import says without flags, if it must stop
		flags      string
		says       string
		want       []string
	}{
		"the followed come first": {
			kind: "follows", file: "person_being_followed_id,user_following_id\n10,5\n11,5\n10,6\n", stop: "--columns",
			flags: "--columns author,follower", want: []string{"5 follows 10", "5 follows 11", "6 follows 10"},
		},
		"follows as blocks": {kind: "blocks", file: "follower_id,followed_id\nkim,lee\n", stop: "not blocks"},
		"no author":         {kind: "follows", file: "follower,created_at\nkim,2023-01-15\nlee,2023-02-20\n", stop: "the author"},
		"a row id comes first": {
			kind: "follows", file: "501,u1,u2,2023-06-01 08:00:00\n502,u3,u2,2023-06-02 08:00:00\n", stop: "--columns",
			flags: "--columns id,follower,author,-", want: []string{"u1 follows u2", "u3 follows u2"},
		},
		"one user's follows": {
			kind: "follows", file: "Account address,Show boosts,Notify on new posts,Languages\nkim@a.example,true,false,\nlee@b.example,false,true,de\n",
			stop: "--follower", flags: "--follower me", want: []string{"me follows kim@a.example", "me follows lee@b.example"},
		},
		"follow requests": {
			kind: "follows", file: "follower_id,followee_id,status\nkim,lee,pending\nmo,lee,accepted\n",
			says: "1 left out as restricted", want: []string{"mo follows lee"},
		},
		"follow requests in code": {
			kind: "follows", file: "follower_id,followee_id,status\nkim,lee,accepted\nmo,lee,7\n", stop: "--map",
			flags: "--map status=-", want: []string{"kim follows lee", "mo follows lee"},
		},
		"direct posts": {
			kind: "posts", file: "id,account_id,text,visibility\n1,kim,psst,direct\n2,kim,hello,public\n",
			says: "1 left out as restricted", want: []string{"kim: hello"},
		},
		"a text dump": {kind: "posts", file: "id\tauthor\tbody\n1\tkim\tplain\n2\tkim\tone\\ntwo\n3\tkim\t\\N\n", stop: "as CSV"},
		"short rows":  {kind: "posts", file: "author,text,links\nkim,with,http://a.example\nkim,without\n", want: []string{"kim: with", "kim: without"}},
		"an unknown body column": {
			kind: "posts", file: "id,remark,user_id,photo\n1,well said,2,a.jpg\n", stop: "--map NAME=body",
			flags: "--map remark=body --map photo=data.media", want: []string{`2: well said{"media":"a.jpg"}`},
		},
		"a reply to the outside": {
			kind: "posts", file: `{"author":"kim","content":"quite so","inReplyTo":"https://b.example/lee/4"}`, stop: "--unknown-parents",
			flags: "--unknown-parents", says: "1 added", want: []string{"kim: quite so"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newImportSite(t)
			if tt.stop != "" {
				if out, err := s.tryImport(tt.file, tt.kind); err == nil || !strings.Contains(out, tt.stop) {
					t.Errorf("the import must stop and say %q:\n%s", tt.stop, out)
				}
				s.has("stored after the stop", nil, append(s.stored(), s.texts("SELECT name FROM users")...))
			}
			if tt.want != nil {
				s.imports(tt.file, tt.says, append([]string{tt.kind}, strings.Fields(tt.flags)...)...)
				s.has("stored", tt.want, s.stored())
			}
		})
	}
}

func TestAReplyToTheOutsideAnswersAStranger(t *testing.T) {
	t.Parallel()
	s := newImportSite(t)
	s.Follow("reader", "kim")
	const file = "id,author,body,reply_to,repost_of\n1,kim,reply,far,\n2,kim,own,,\n"
	s.imports(file, "2 added", "posts", "--unknown-parents")
	s.imports(file, "0 added, 2 already there", "posts", "--unknown-parents")
	s.has("the feed", []string{"own"}, s.Home("reader"))
	s.has("the author's posts", []string{"own", "reply"}, s.Page("/v1/users/kim/posts").Bodies())
	if out, err := s.tryImport("author,repost_of\nkim,gone\n", "posts", "--unknown-parents"); err == nil {
		t.Errorf("a repost of nothing was taken:\n%s", out)
	}
}

func TestAnImportReportsTheFollowsItRemoves(t *testing.T) {
	t.Parallel()
	s := newImportSite(t)
	s.Follow("kim", "lee", "mo")
	s.Follow("lee", "kim")
	const file, removed = "kim,lee\nlee,kim\nnat,mo\n", " 2 follows:\n  \"kim\" -> \"lee\"\n  \"lee\" -> \"kim\"\n"
	s.imports(file, "would remove"+removed, "blocks", "--dry-run")
	s.imports(file, "removed"+removed, "blocks")
}

func TestAnIDBecomesTheExternalID(t *testing.T) {
	t.Parallel()
	s := newImportSite(t)
	s.imports("id,author,body,created_at\n41,kim,hello,2023-01-05\n", "1 added", "posts")
	if found := s.Call(http.MethodGet, "/v1/users/kim/posts/41", ""); found.Status != http.StatusOK {
		t.Errorf("finding the post by the app's id gave %d", found.Status)
	}
	s.imports("id,author,body,created_at\n41,kim,hello,2023-05-01\n", "0 added, 1 already there", "posts")
	s.imports("external_id,author,body\n41,kim,hello\n", "0 added, 1 already there", "posts")

	const numbered = "id,author,body,created_at,reply_to\n41,kim,another post,2024-01-01,\n42,lee,its answer,2024-01-02,41\n"
	if out, err := s.tryImport(numbered, "posts"); err == nil || !strings.Contains(out, "--map id=-") || !strings.Contains(out, "2 refused") {
		t.Errorf("a file that reuses an id for another post gave:\n%s", out)
	}
}

// Before ids became external ids, an import stored only the post and this hash of its row.
func TestARerunKnowsRowsThatWereImportedWithoutAnExternalID(t *testing.T) {
	t.Parallel()
	s := newImportSite(t)
	for body, row := range map[string]string{
		"dated":   "kim\x0041\x00\x001672876800000000",
		"undated": "kim\x0042\x00\x00-62135596800000000\x00\x00\x00\x00undated\x00",
	} {
		_, err := s.DB.Exec(t.Context(), "INSERT INTO imported VALUES (substr(sha256($1), 1, 16), $2::text::bigint)", []byte(row), s.Post("kim", body))
		rig.Must(t, err)
	}
	s.imports("id,author,body,created_at\n41,kim,dated,2023-01-05\n42,kim,undated,\n", "0 added, 2 already there", "posts")
}

func TestADryRunForetellsTheImportAndWritesNothing(t *testing.T) {
	t.Parallel()
	s := newImportSite(t)
	s.Follow("kim", "lee")
	s.Do(http.MethodPut, "/v1/users/mo/blocks/kim", "")
	s.Post("kim", "", "repost_of", s.Post("lee", "stored", "external_id", "s"))
	s.Do(http.MethodDelete, "/v1/users/gone", "")
	const everything = `
		SELECT table_name || query_to_xml('TABLE ' || table_name, false, false, '') FROM information_schema.tables
		WHERE table_schema = current_schema() AND table_name NOT IN ('outbox', 'chunks', 'budgets', 'rates', 'epochs', 'redis_state')
		ORDER BY table_name`

	for _, tt := range []struct{ kind, file, first, added, rest string }{
		{
			"follows", "author,follower\nlee,kim\nnat,kim\nnat,kim\nmo,kim\ngone,kim\nkim\n", `"kim" follows "lee"`,
			"1", "2 already there, 1 ruled out by a block, 1 left out as erased, 1 refused",
		},
		{
			"posts", "id,user,text,reply_to,repost_of\ns,lee,stored,,\n2,new,hi,s,\n3,kim,,,s\n4,new,,,s\n5,new,,,s\n6,gone,bye,,\n7,new,lost,9,\n",
			`id "2", author "new", reply_to "s", body "hi"`, "2", "3 already there, 1 left out as erased, 1 refused",
		},
	} {
		s.Drain()
		before := s.texts(everything)
		out, err := s.tryImport(tt.file, tt.kind, "--dry-run")
		if err == nil || !strings.Contains(out, tt.first) || !strings.Contains(out, tt.added+" to add, "+tt.rest) {
			t.Errorf("the dry run of %s said:\n%s", tt.kind, out)
		}
		s.has("the database after a dry run", before, s.texts(everything))
		if out, _ := s.tryImport(tt.file, tt.kind); !strings.Contains(out, tt.added+" added, "+tt.rest) {
			t.Errorf("the import of %s said:\n%s", tt.kind, out)
		}
	}
}
