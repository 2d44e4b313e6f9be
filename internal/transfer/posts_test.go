package transfer_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/transfer"
)

func (s site) external(author, id string) store.Document {
	s.t.Helper()
	return rig.Into[store.Document](s.Process, http.MethodGet, rig.User(author)+"/posts/"+id, "")
}

func TestPostsTakeTheirPlaceInWarmFeeds(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Follow("ana", "bo", "cy")
	s.Post("bo", "stored", "created_at", "2024-02-01T00:00:00Z")
	s.Post("bo", "live")
	s.shows("ana", "live", "stored")

	counted(t, s.posts(`author,body,created_at
cy,undated 1,
bo,march,2024-03-01
cy,tied 1,2024-02-01
bo,tied 2,2024-02-01
bo,undated 2,
cy,january,2024-01-01
cy,a moment ahead,`+time.Now().Add(900*time.Millisecond).UTC().Format(time.RFC3339Nano)), counts{Added: 7})
	same(t, "pending posts", 0, s.Status().PendingPosts)
	if newest := s.Page(rig.User("ana") + "/home").Items[0].ID; newest.Time().After(time.Now()) {
		t.Errorf("the newest id is from %s, in the future", newest.Time())
	}
	s.Post("bo", "after")
	s.shows("ana", "after", "a moment ahead", "undated 2", "undated 1", "live", "march", "tied 2", "tied 1", "stored", "january")
}

func TestARerunAddsAndRevivesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Follow("ana", "bo", "cy")
	const file = `id,author,body,external_id,created_at
,bo,twin,,
,bo,twin,,
,bo,named,x,
,bo,named,x,
7,bo,numbered,,2024-01-01
,cy,erased,y,
`
	counted(t, s.posts(file), counts{Added: 5, Present: 1})
	s.shows("ana", "erased", "named", "twin", "twin", "numbered")
	for _, post := range s.Page(rig.User("ana") + "/home").Items[1:3] {
		s.Do(http.MethodDelete, "/v1/posts/"+post.ID.String(), "")
	}
	s.Do(http.MethodDelete, rig.User("cy"), "")
	s.Post("bo", "sent live", "external_id", "z")

	counted(t, s.posts(file), counts{Present: 5, Erased: 1})
	same(t, "the erased user", http.StatusNotFound, s.Call(http.MethodGet, rig.User("cy"), "").Status)
	later := strings.Replace(file, "numbered", "since edited", 1) + ",bo,twin,,\n,bo,sent live,z,2024-05-01\n"
	counted(t, s.posts(later), counts{Added: 1, Present: 6, Erased: 1})
	s.shows("ana", "twin", "sent live", "twin", "numbered")
}

func TestReferencesResolveWhereverTheTargetStands(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	stored := s.Post("di", "stored", "external_id", "s")
	counted(t, s.posts(`id,author,body,external_id,reply_to,repost_of
1,cy,,of-repost,,2
2,bo,,of-later,,p
3,cy,answer,answer,4,
4,ana,original,p,,
5,bo,,again,,4
6,bo,by external id,a,s,
7,ana,,b,,`+stored), counts{Added: 6, Present: 1})

	original, first, second := s.external("ana", "p").ID, s.external("bo", "of-later"), s.external("cy", "of-repost")
	if first.RepostOf != original || second.RepostOf != original || first.ID <= original || second.ID <= first.ID {
		t.Errorf("reposts %+v and %+v must point at %d and follow it", first, second, original)
	}
	same(t, "the reply's parent", original, s.external("cy", "answer").ReplyTo)
	same(t, "stored parents", []string{stored, stored}, []string{s.external("bo", "a").ReplyTo.String(), s.external("ana", "b").RepostOf.String()})
	counted(t, s.posts("author,repost_of\nbo,p\n"), counts{Present: 1})

	s.Follow("sees", "ana", "cy")
	s.Follow("misses", "cy")
	s.shows("sees", "", "original", "answer")
	s.shows("misses", "")
}

func TestBadPostsAreRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	report := s.posts(`id,author,body,external_id,created_at,reply_to,repost_of
,ana,one,1,2024-01-02,,
,bo,two,1,,,
,cy,ambiguous,,,1,
m,cy,missing,,,nowhere,
,cy,child,,,m,
a,cy,circle,,,b,
b,cy,circle,,,a,
ok,cy,fine,,2024-01-02,,
,bo,,,2024-01-01,,ok
,ana,other,1,2024-01-02,,
,ana,both,,,ok,ok
,ana,,,,,
,ana,soon,,2999-01-01,,
,ana,when,,01/02/2024,,
,ana,` + strings.Repeat("x", store.MaxContentBytes+1) + `,,,,
,stranger,late,,,nowhere,
`)
	refused(t, report, map[int]string{
		4: "any of 2 posts", 5: "names no post", 6: "line 5", 7: "leads back", 8: "leads back", 10: "later than this repost",
		11: "as line 2", 12: "cannot be combined", 13: "is required", 14: "future", 15: "day or the month", 16: "exceed", 17: "names no post",
	})
	same(t, "added", 3, report.Added)
	same(t, "a refused row's author", http.StatusNotFound, s.Call(http.MethodGet, rig.User("stranger"), "").Status)
}

func TestPostingAnImportedPostIsARepeat(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	rows := []string{
		`{"author":"ana","external_id":"p","body":"hi","data":{"n": 1.50},"actor":"bo","score":0,"created_at":"2024-01-01T01:00:00.1234567+01:00"}`,
		`{"author":"bo","external_id":"undated","body":"hi"}`,
		`{"author":"bo","external_id":"reply","body":"hi","data":{"a":1},"score":2,"reply_to":"p"}`,
		`{"author":"bo","external_id":"repost","repost_of":"p","created_at":"2024-02-01T00:00:00Z"}`,
	}
	counted(t, s.posts(strings.Join(rows, "\n")), counts{Added: 4})
	byID := strings.NewReplacer(`_to":"p`, `_to":"`+s.external("ana", "p").ID.String(), `_of":"p`, `_of":"`+s.external("ana", "p").ID.String())
	for _, row := range rows {
		same(t, row, http.StatusOK, s.Call(http.MethodPost, "/v1/posts", byID.Replace(row)).Status)
	}
	same(t, "another request", http.StatusConflict, s.Call(http.MethodPost, "/v1/posts", `{"author":"bo","external_id":"undated","body":"ho"}`).Status)
}

func TestLiveWritesMayOvertakeAnImport(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Follow("ana", "bo")
	// There are more tied posts than one microsecond has ids.
	const rows, day = 3500, "2024-01-01T00:00:00Z"
	file := "author,body,external_id,created_at\n"
	var want []string
	for i := range rows {
		file += fmt.Sprintf("bo,%d,%[1]d,%s\n", i, day)
		want = append(want, strconv.Itoa(i))
	}
	writes := []func(){
		func() {},
		func() { s.Post("cy", "takes a planned id", "created_at", day) },
		func() {},
		func() { s.Post("bo", strconv.Itoa(rows-1), "external_id", strconv.Itoa(rows-1)) },
	}
	s.importer.Progress = func(int64, int64) {
		if len(writes) > 0 {
			writes[0]()
			writes = writes[1:]
		}
	}
	counted(t, s.posts(file), counts{Added: rows - 1, Present: 1})
	slices.Reverse(want)
	s.shows("ana", want...)
}

func TestAnErasureMayOvertakeAnImport(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	// Her first post is in the first batch, and the others in the second.
	file := "id,author,body,reply_to\nfirst,vera,hers,\n" + strings.Repeat(",bo,filler,\n", 1200) + "last,vera,hers,\nreply,cy,answer,last\n"
	erased := false
	s.importer.Progress = func(done, _ int64) {
		if done > 0 && !erased {
			erased = true
			s.Do(http.MethodDelete, rig.User("vera"), "")
			s.Post("vera", "by the next holder")
		}
	}
	counted(t, s.posts(file), counts{Added: 1202, Erased: 1})
	same(t, "the next holder's posts", []string{"by the next holder"}, s.Page(rig.User("vera")+"/posts").Bodies())
	same(t, "the reply", "answer", s.external("cy", "reply").Body)
}

func TestAFileThatBreaksOffStoresNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	cut := errors.New("cut off")
	file := "author,body\n" + strings.Repeat("bo,hi\n", 200)
	if _, err := s.importer.Posts(t.Context(), io.MultiReader(strings.NewReader(file), iotest.ErrReader(cut)), transfer.PostOptions{}); !errors.Is(err, cut) {
		t.Fatalf("got %v, want the reader's error", err)
	}
	counted(t, s.posts(file), counts{Added: 200})
}
