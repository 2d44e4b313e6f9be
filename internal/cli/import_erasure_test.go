package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// traces lists the tables in which any row holds the text.
func (s importSite) traces(text string) []string {
	s.t.Helper()
	return s.texts(`
		SELECT table_name::text FROM information_schema.tables WHERE table_schema = current_schema() AND table_type = 'BASE TABLE'
		AND strpos(query_to_xml('TABLE ' || table_name, false, false, '')::text, $1) > 0`, text)
}

func TestAnImportUndoesNoErasure(t *testing.T) {
	t.Parallel()
	s := newImportSite(t)
	s.Follow("reader", "kim", "project")
	s.Post("vera", "her words", "external_id", "1")
	s.Post("project", "her words", "external_id", "2", "actor", "vera")
	const follows = "vera,kim\nkim,vera\nkim,lee\n"
	const posts = "external_id,author,actor,body,created_at,reply_to\n" +
		"1,vera,,her words,2023-01-01,\n2,project,vera,her words,2023-01-02,\n3,kim,,own,2023-01-03,\n"
	s.imports(follows, "3 added", "follows")
	s.imports(posts, "1 added, 2 already there", "posts")
	s.Do(http.MethodDelete, "/v1/users/vera", "")

	s.imports(follows, "0 added, 1 already there, 2 left out as erased", "follows")
	s.imports(posts+"4,kim,,an answer,2023-01-04,1\n", "1 added, 1 already there, 2 left out as erased", "posts")
	s.imports("external_id,author,body\n2,project,her words\n", "0 added, 0 already there, 1 left out as erased", "posts")
	s.has("tables with her name or words", nil, append(s.traces("vera"), s.traces("her words")...))
	s.has("the feed", []string{"own"}, s.Home("reader"))

	// The id's next holder gets only what is dated after the erasure.
	later := "author,body,created_at\nvera,her words,2023-01-01\nvera,her words,\nvera,new," + time.Now().Format(time.RFC3339Nano)
	s.imports(later, "0 added, 0 already there, 3 left out as erased", "posts")
	s.Follow("vera", "lee")
	s.imports(later, "1 added, 0 already there, 2 left out as erased", "posts")
	s.imports(follows, "2 left out as erased", "follows")
}

// stalledImport starts an import of posts and feeds it the rows, and enough others that they are
// staged. finish gives it the rest of the file, and returns what it printed.
func (s importSite) stalledImport(rows string) (finish func(rest string) (string, error)) {
	s.t.Helper()
	file, feed := io.Pipe()
	var out string
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer file.Close()
		out, err = s.importFrom(file, "posts")
	}()
	finish = func(rest string) (string, error) {
		_, _ = io.WriteString(feed, rest) // fails if the import has ended
		_ = feed.Close()
		<-done
		return out, err
	}
	s.t.Cleanup(func() { _, _ = finish("") })
	_, written := io.WriteString(feed, "id,author,actor,body,reply_to\n"+rows+strings.Repeat("0,filler,,"+strings.Repeat("x", 60_000)+",\n", 150))
	rig.Must(s.t, written)
	testenv.Eventually(s.t, "rows are staged", func() bool { return len(s.texts("SELECT '' FROM import_rows LIMIT 1")) > 0 })
	return finish
}

// To Postgres, an import that waits for its input is no different from one that was killed.
func TestStagedRowsDoNotOutliveAnErasure(t *testing.T) {
	t.Parallel()
	s := newImportSite(t)
	finish := s.stalledImport("1,vera,,her words,\n2,project,vera,her words,\n3,kim,,an answer,1\n")
	s.Do(http.MethodDelete, "/v1/users/vera", "")
	s.has("tables with her name or words", nil, append(s.traces("vera"), s.traces("her words")...))

	if out, err := finish("4,vera,,her words,\n"); err != nil || !strings.Contains(out, "2 added, 149 already there, 3 left out as erased") {
		t.Errorf("the import said:\n%s", out)
	}
	s.has("tables with her name or words, at the end", nil, append(s.traces("vera"), s.traces("her words")...))
}

func TestAnImportedRepostReplacesOneWhoseActorIsBeingErased(t *testing.T) {
	t.Parallel()
	s := newImportSite(t)
	// Her own posts are purged first, and are too many for the erasure's first step.
	var many strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&many, "vera,%d\n", i)
	}
	s.imports("author,body\n"+many.String(), "1000 added", "posts")
	original := s.Post("kim", "original")
	s.Post("project", "hers", "repost_of", original, "actor", "vera")
	if erasing := s.Call(http.MethodDelete, "/v1/users/vera", ""); erasing.Status != http.StatusAccepted {
		t.Fatalf("the erasure answered %d, but must be pending", erasing.Status)
	}
	s.imports("author,body,repost_of\nproject,again,"+original, "1 added", "posts")
	s.has("stored", []string{"kim: original", "project: again"}, s.stored())
}
