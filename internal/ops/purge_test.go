package ops_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

func count(m rig.Manual, from string, args ...any) (n int) {
	m.T.Helper()
	rig.Must(m.T, m.DB.QueryRow(m.Ctx, "SELECT count(*) FROM "+from, args...).Scan(&n))
	return n
}

func purge(m rig.Manual) bool {
	m.T.Helper()
	found, err := m.Ops.Purge(m.Ctx)
	rig.Must(m.T, err)
	return found
}

func TestALargeErasureHidesAtOnceAndIsPurgedInBatches(t *testing.T) {
	t.Parallel()
	m := rig.New(t).Manual()
	var follows []graph.Edge
	for n := range 1500 {
		follows = append(follows, graph.Edge{From: fmt.Sprint("fan ", n), To: "star"})
	}
	rig.Must(t, m.Graph.Add(t.Context(), graph.Follows, follows...))
	m.PostBatch("star", 1200)
	rig.Equal(t, "a page beforehand", len(m.Home("fan 0")), 200)
	star := m.Number("star")
	left := func() []int {
		return []int{count(m, "posts WHERE author = $1", star), count(m, "follows"), count(m, "erasures")}
	}

	done, err := m.Ops.Erase(t.Context(), "star")
	rig.Must(t, err)
	rig.Equal(t, "done at once", done, false)
	for _, want := range [][]int{{200, 1500, 1}, {0, 500, 1}, {0, 0, 0}} {
		rig.Equal(t, "posts, follows and erasures left", left(), want)
		rig.Equal(t, "feed", m.Home("fan 0"), nil)
		rig.Equal(t, "the next pass finds work", purge(m), want[2] > 0)
	}
	rig.Equal(t, "users who still count a follow", count(m, "users WHERE following <> 0"), 0)
}

// userColumns names, for each table that a purge must clear, the columns that say whose a row is.
var userColumns = map[string]string{
	"users": "id", "follows": "follower, author", "mutes": "reader, other", "blocks": "reader, other", "follower_counts": "author",
	"posts": "author, actor", "markers": "reader", "tiers": "author", "overrides": "author", "budgets": "author", "rates": "user_id",
	"backfills": "author",
}

// holding lists the tables that have a row about the user.
func holding(m rig.Manual, user ids.User) (tables []string) {
	for _, table := range slices.Sorted(maps.Keys(userColumns)) {
		if count(m, table+" WHERE $1::bigint IN ("+userColumns[table]+")", user) > 0 {
			tables = append(tables, table)
		}
	}
	return tables
}

// everywhere gives a user a row in each table of userColumns.
func everywhere(p *rig.Process, name string) ids.User {
	m := p.Manual()
	m.Join(name, "bo")
	m.Join("bo", name)
	user := m.Number(name)
	p.Do(http.MethodPut, rig.User(name)+"/mutes/cy", "")
	p.Do(http.MethodPut, "/v1/users/di/blocks/"+name, "")
	p.Post(name, "wrote")
	m.Import(name, "imported", time.Now())
	p.Post("project", "acted", "actor", name)
	p.Drain()
	p.Do(http.MethodPut, rig.User(name)+"/home/marker", fmt.Sprintf(`{"sync_cursor":%q}`, p.Page(rig.User(name)+"/home").Sync))
	m.SetTier(name, graph.Pull, time.Hour)
	rig.Must(m.T, m.Policy.OverrideRate(m.Ctx, user, 10, time.Hour))
	m.Exec("INSERT INTO rates VALUES ($1, 1, 1, now())", user)
	m.Exec("INSERT INTO budgets VALUES ($1, now()) ON CONFLICT DO NOTHING", user)
	rig.Equal(m.T, "tables that hold "+name, holding(m, user), slices.Sorted(maps.Keys(userColumns)))
	return user
}

func TestAPurgeInterruptedAtAnyTableIsFinishedLater(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	p := rig.New(t, func(c *config.Config) { c.Adaptive = false }).Start(rig.API | rig.Worker)
	m := p.Manual()
	bystander := everywhere(p, "bystander")
	m.Exec("CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE EXCEPTION ''interrupted''; END'")
	for table := range userColumns {
		user := everywhere(p, table)
		rig.Must(t, m.Graph.Hide(t.Context(), table))
		m.Exec("CREATE TRIGGER refuse BEFORE UPDATE OR DELETE ON " + table + " FOR EACH ROW EXECUTE FUNCTION refuse()")
		_, err := m.Ops.Purge(t.Context())
		rig.Equal(t, "the purge stops at "+table, strings.Contains(fmt.Sprint(err), "interrupted"), true)
		m.Exec("DROP TRIGGER refuse ON " + table)

		rig.Equal(t, "it is taken up again, once", []bool{purge(m), purge(m)}, []bool{true, false})
		rig.Equal(t, "left after a stop at "+table, holding(m, user), nil)
	}
	rig.Equal(t, "tables that hold the bystander", len(holding(m, bystander)), len(userColumns))
}

// A new table fails this test until someone has decided what an erasure does to it.
func TestErasureAccountsForEveryTable(t *testing.T) {
	t.Parallel()
	others := rig.List(
		"outbox", "chunks", "changes", // numbers only, which delivery and the scheduler remove
		"erasures", "erased_names", "erased_requests", "imported", "removed_edges", "early_deletes", // numbers and hashes only
		"import_rows", "import_steps", "import_refusals", "import_left_out", // an import's scratch space; see its tests
		"import_lease", "cache_state", "epochs", "redis_state", // about no user
	)
	unknown := slices.DeleteFunc(rig.New(t).Manual().Tables(), func(table string) bool {
		return userColumns[table] != "" || slices.Contains(others, table) || strings.HasPrefix(table, "fanline_")
	})
	rig.Equal(t, "tables not accounted for", unknown, nil)
}
