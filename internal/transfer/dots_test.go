package transfer_test

import (
	"testing"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/transfer"
)

func TestAnImportMakesNoNewUserNamedWithDots(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	const cause = "browsers"
	refused(t, s.edges(graph.Follows, "follower,author\nbo,ana\n\".\",ana\nbo,\"..\"\n", transfer.EdgeOptions{}), map[int]string{3: cause, 4: cause})
	refused(t, s.posts(`{"author":".","body":"x"}`+"\n"+`{"author":"ana","actor":"..","body":"x"}`), map[int]string{1: cause, 2: cause})
	for _, name := range []string{"%2E", "%2E%2E"} {
		same(t, name, 404, s.Call("GET", "/v1/users/"+name, "").Status)
	}
}

func TestAnExportRestoresUsersNamedWithDots(t *testing.T) {
	t.Parallel()
	from, to := newSite(t), newSite(t)
	_, err := from.DB.Exec(t.Context(), "INSERT INTO users (name) VALUES ('.'), ('..')")
	rig.Must(t, err)
	from.Follow("bo", ".")
	from.Do("PUT", "/v1/users/cy/blocks/%2E%2E", "")
	from.Post(".", "kept", "actor", "..")
	files, err := transfer.Export(t.Context(), from.DB, t.TempDir())
	rig.Must(t, err)
	_, added := to.restore(files)
	same(t, "rows", 3, added)
	to.shows("bo", "kept")
}
