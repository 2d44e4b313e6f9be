package transfer_test

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
	"github.com/fanline/fanline/internal/transfer"
)

// restore imports an export, and returns its text and how many rows were new.
func (s site) restore(files []transfer.File) (text string, added int) {
	s.t.Helper()
	relations := map[string]graph.Relation{"follows": graph.Follows, "mutes": graph.Mutes, "blocks": graph.Blocks}
	for _, f := range files {
		content, err := os.ReadFile(f.Path)
		rig.Must(s.t, err)
		var report transfer.Report
		if rel, ok := relations[f.Kind]; ok {
			report = s.edges(rel, string(content), transfer.EdgeOptions{})
		} else {
			report = s.posts(string(content))
		}
		refused(s.t, report, nil)
		same(s.t, f.Kind+" read", f.Rows, int64(report.Read))
		text, added = text+string(content), added+report.Added
	}
	return text, added
}

// items returns a page's items exactly as the API sends them.
func (s site) items(path string) string {
	s.t.Helper()
	var page struct {
		Items jsontext.Value `json:"items"`
	}
	rig.Must(s.t, json.Unmarshal([]byte(s.Do(http.MethodGet, path, "")), &page))
	return string(page.Items)
}

func TestExportThenImportGivesTheSameFeeds(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	from, to := newSite(t), newSite(t)
	odd := []string{`=1+1`, `# "a",b;`, ` zoë `, `1.0`, `NULL`, `\N`, `{"`}
	readers := append([]string{"all", "few", "muting", "blocking"}, odd...)
	for _, reader := range readers {
		from.Follow(reader, "bo", "cy")
	}
	from.Follow("all", append(odd, "ana", "all", "project", "forgotten")...)
	from.Follow("forgotten", "ana")
	from.Follow("muting", "ana")
	from.Do(http.MethodPut, "/v1/users/muting/mutes/ana", "")
	from.Do(http.MethodPut, "/v1/users/cy/blocks/blocking", "")

	for _, name := range odd {
		from.Post(name, name+"\r\n\t ", "external_id", name, "actor", name)
	}
	const request = `{"author":"ana","external_id":"rich","body":"first","data":{"n":1.50,"big":12345678901234567890,"s":"\u00e9<"},"score":0}`
	from.Do(http.MethodPost, "/v1/posts", request)
	rich := from.external("ana", "rich").ID.String()
	from.Do(http.MethodPatch, "/v1/posts/"+rich, `{"body":"edited"}`)
	from.Post("bo", "", "repost_of", rich)
	// This external id must not capture references to the post that it spells.
	from.Do(http.MethodPatch, "/v1/posts/"+from.Post("cy", "soon empty", "external_id", rich), `{"body":""}`)
	from.Post("bo", "early reply", "reply_to", rich, "created_at", "2020-01-01T00:00:00Z")
	from.Do(http.MethodPost, "/v1/scores", `{"scores":[{"id":"`+from.Post("bo", "scored")+`","score":1e21}]}`)

	deleted := from.Post("ana", "secret", "external_id", "spent")
	for _, parent := range []string{deleted, from.Post("forgotten", "secret"), from.Post("project", "secret", "actor", "forgotten")} {
		from.Post("bo", "reply to "+parent, "reply_to", parent)
		from.Post("cy", "", "repost_of", parent)
	}
	from.Do(http.MethodDelete, "/v1/posts/"+deleted, "")
	from.Do(http.MethodDelete, rig.User("forgotten"), "")
	from.Drain()

	dir := t.TempDir()
	files, err := transfer.Export(t.Context(), from.DB, dir)
	rig.Must(t, err)
	text, _ := to.restore(files)
	if strings.Contains(text, "secret") || strings.Contains(text, "forgotten") {
		t.Errorf("the export holds deleted or erased data:\n%s", text)
	}
	for _, s := range []site{from, to} {
		_, added := s.restore(files)
		same(t, "rows added where the export is present", 0, added)
		same(t, "the first request", http.StatusOK, s.Call(http.MethodPost, "/v1/posts", request).Status)
		same(t, "another request", http.StatusConflict, s.Call(http.MethodPost, "/v1/posts", strings.Replace(request, "first", "edited", 1)).Status)
		same(t, "a spent external id", http.StatusGone, s.Call(http.MethodPost, "/v1/posts", `{"author":"ana","body":"secret","external_id":"spent"}`).Status)
	}
	same(t, "posts in the fullest feed", 13, len(to.Home("all")))
	for _, user := range append(readers, "bo", "cy") {
		for _, list := range []string{"/home", "/posts", "/mutes", "/blocks"} {
			same(t, user+list, from.items(rig.User(user)+list), to.items(rig.User(user)+list))
		}
	}

	if _, err := transfer.Export(t.Context(), from.DB, dir); err == nil || !strings.Contains(err.Error(), "exists already") {
		t.Errorf("exporting over an export: got %v, want a refusal", err)
	}
}
