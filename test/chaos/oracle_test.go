//go:build linux

package chaos

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// If these checks passed what is wrong, the other tests would prove nothing.
func TestTheChecksNoticeWhatIsWrong(t *testing.T) {
	t.Parallel()
	postgresURL := testenv.Postgres(t)
	l := newLoad(startFleet(t, []string{"api"}, settings(postgresURL, testenv.Redis(t).URL())), 1)

	l.publish(author(0))
	if found := l.audit(); found.Mismatched != 0 {
		t.Errorf("a post that is still owed counts as lost: %s", found.Mismatches)
	}
	run(t, connect(t, postgresURL), "DELETE FROM outbox; DELETE FROM chunks")
	if found := l.audit(); found.Mismatched != 3 {
		t.Errorf("three timelines will never get a post, but the audit found: %s", found.Mismatches)
	}

	// Each answer is right when it is given, and wrong as the answer to a read after the next write.
	const name, limit = "watcher", 10
	get := func(path string) (page rig.Page, read span) {
		a := l.try(http.MethodGet, rig.User(name)+path, "")
		if !a.into(&page) {
			t.Fatalf("%s: %v", path, a)
		}
		return page, a.span
	}
	expect := func(fault, want string) {
		t.Helper()
		if !strings.Contains(fault, want) || want == "" && fault != "" {
			t.Errorf("the oracle said %q, want %q", fault, want)
		}
	}
	follow := edge{follows, name, "ana"}
	l.flip(follow)
	first, second := l.publish("ana"), l.publish("ana")
	for _, step := range []struct {
		write func()
		want  string
	}{
		{func() { l.publish("ana") }, "was not shown"},
		{func() { l.edit(first) }, "wrong body"},
		{func() { l.delete(second) }, "was deleted"},
		{func() { l.flip(follow) }, "not followed"},
		{func() { l.flip(follow) }, "was not shown"},
	} {
		page, read := get("/home")
		step.write()
		_, later := get("/home")
		expect(l.history.judgePage(name, page, limit, aboveAll, read), "")
		expect(l.history.judgePage(name, page, limit, aboveAll, later), step.want)
	}

	page, loaded := get("/home")
	l.publish("ana")
	updates, read := get("/home/updates?since=" + page.Sync)
	for want, items := range map[string][]store.Document{
		"": updates.Items, "was not shown": nil, "again": slices.Concat(updates.Items, page.Items[:1]),
	} {
		p := &poller{reader: name}
		p.begin(page, loaded)
		expect(l.history.judgeUpdates(p, rig.Page{Items: items}, read), want)
	}
}
