package system_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/fanline/fanline/internal/dev/localdb"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// onOwnPostgres returns a Rig on a server that the test may restart.
func onOwnPostgres(t *testing.T) (*rig.Rig, *localdb.Postgres) {
	server, err := localdb.StartPostgres(t.Context(), t.TempDir(), "-c", "fsync=off")
	rig.Must(t, err)
	t.Cleanup(server.Kill)
	return rig.New(t, func(c *config.Config) { c.PostgresURL = server.URL() }), server
}

func TestTimelinesOutliveRestartsOfPostgres(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	r, server := onOwnPostgres(t)
	m := r.Manual()
	m.Join("ana", "bo")
	m.Checkpoint()
	var want []string
	for _, stop := range []func(){server.Kill, func() { rig.Must(t, server.Stop()) }, server.Kill} {
		want = append(rig.List(fmt.Sprint(len(want))), want...)
		m.Post("ana", want[0])
		m.Drain()
		stop()
		rig.Must(t, server.Restart(t.Context()))
		m.DB.Reset()
		m.Drain() // a crash may undo the closing of a chunk
		rig.Equal(t, "delivered", m.Delivered("bo"), want)
	}
}

func TestAFailoverToAStandbyThatIsBehindKeepsOnlyTheTimelinesThatAreStillRight(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	r, primary := onOwnPostgres(t)
	m := r.Manual()
	m.Join("ana", "steady", "rebuilt after a delete", "changes follows")
	revived := m.Post("ana", "revived")
	m.Post("cy", "by cy")
	m.Post("di", "by di")
	m.Drain()
	m.Checkpoint()
	standby, err := primary.StartStandby(t.Context(), t.TempDir(), primary.Addr())
	rig.Must(t, err)
	t.Cleanup(standby.Kill)
	rig.Must(t, standby.Promote(t.Context())) // it has nothing that follows

	rig.Must(t, m.Posts.Delete(t.Context(), revived))
	m.Post("ana", "lost")
	m.Follow("changes follows", "cy")
	m.Join("cy", "lost user")
	m.Drain()
	m.Warm("changes follows")
	rig.Must(t, r.Manual().Timelines.Drop(t.Context(), graph.HomeOf(m.Number("rebuilt after a delete"))))
	r.Manual().Warm("rebuilt after a delete")
	m.Checkpoint()
	primary.Kill()

	r.Config.PostgresURL = standby.URL()
	m = r.Manual()
	m.Follow("changes follows", "di") // the version that the lost follow had
	m.Exec("SELECT setval(pg_get_serial_sequence('users', 'id'), (SELECT max(id) FROM users))")
	m.Follow("new user", "di") // the number that the lost user had
	rig.Equal(t, "an untouched timeline", m.Delivered("steady"), rig.List("revived"))
	for reader, want := range map[string][]string{
		"rebuilt after a delete": {"revived"}, "changes follows": {"by di", "revived"}, "new user": {"by di"},
	} {
		rig.Equal(t, reader, m.Home(reader), want)
	}
}

// A machine that is put back to an image of its memory runs on with the same start time.
func TestAProcessThatSeesPostgresGoBackMakesEverythingCold(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	p := r.Start(rig.API)
	p.Follow("bo", "ana")
	id := p.Post("ana", "revived")
	p.Do(http.MethodDelete, "/v1/posts/"+id, "")
	rig.Equal(t, "feed", p.Home("bo"), nil)
	p.Manual().Exec("DELETE FROM changes WHERE kind = 'post'; UPDATE posts SET deleted = false, body = 'revived'")
	rig.Equal(t, "feed afterwards", p.Home("bo"), rig.List("revived"))
}

func TestANewProcessLearnsFromRedisThatPostgresWentBack(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	m := r.Manual()
	m.Post("ana", "by ana")
	m.Post("cy", "by cy")
	m.Join("ana", "bo")
	m.Checkpoint()
	tables := rig.List("users", "follows", "epochs", "redis_state")
	for _, table := range tables {
		m.Exec(fmt.Sprintf("CREATE TABLE saved_%[1]s AS TABLE %[1]s", table))
	}
	m.Join("cy", "bo")
	m.Checkpoint()
	for _, table := range tables {
		m.Exec(fmt.Sprintf("DELETE FROM %[1]s; INSERT INTO %[1]s OVERRIDING SYSTEM VALUE TABLE saved_%[1]s", table))
	}
	rig.Equal(t, "feed", r.Manual().Home("bo"), rig.List("by ana"))
}
