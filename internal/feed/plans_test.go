package feed_test

import (
	"net/url"
	"testing"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// touched is how many rows and buffers of posts and its indexes have been read. The pool must have
// one connection, whose counts are then flushed on demand.
func touched(h rig.Manual) (rows, buffers int) {
	h.Exec("SELECT pg_stat_force_next_flush()")
	rig.Must(h.T, h.DB.QueryRow(h.Ctx, `
		SELECT sum(pg_stat_get_tuples_returned(oid)), sum(pg_stat_get_blocks_fetched(oid)) FROM pg_class
		WHERE oid = 'posts'::regclass OR oid IN (SELECT indexrelid FROM pg_index WHERE indrelid = 'posts'::regclass)`).Scan(&rows, &buffers))
	return rows, buffers
}

// The quiet authors' posts lie under all the others, where a walk down the newest ids would take
// longest to find them. The busy authors punish the opposite plan, a page from each.
func TestColdReadsTouchRowsInProportionToTheFeed(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const busy, postsEach = 5000, 20
	r := rig.New(t)
	address, err := url.Parse(r.Config.PostgresURL)
	rig.Must(t, err)
	query := address.Query()
	query.Set("pool_max_conns", "1")
	address.RawQuery = query.Encode()
	r.Config.PostgresURL = address.String()
	h := r.Manual()
	h.Exec("ALTER TABLE posts SET (autovacuum_enabled = false)")
	h.Exec("INSERT INTO users (name) SELECT n::text FROM generate_series(1, $1::int + 3) n", busy)
	h.Exec("INSERT INTO users (name, active, last_active) VALUES ('few', true, now()), ('many', true, now())")
	h.Exec("INSERT INTO follows SELECT CASE WHEN n <= 3 THEN $1::bigint ELSE $2 END, n, true FROM generate_series(1, $3::int + 3) n",
		h.Number("few"), h.Number("many"), busy)
	h.Exec(`
		INSERT INTO posts (id, author, created_at, body)
		SELECT n << 11, CASE WHEN n <= 9 THEN 1 + n % 3 ELSE 4 + n % $1 END, now(), '' FROM generate_series(1, $2::bigint) n`,
		busy, busy*postsEach)

	for _, statistics := range rig.List("SELECT 'none'", "ANALYZE") {
		h.Exec(statistics)
		for reader, want := range map[string]struct{ items, rows, buffers int }{
			"few":  {9, 100, 200},
			"many": {200, 4 * busy, 10 * busy},
		} {
			rig.Must(t, h.Timelines.Drop(t.Context(), graph.HomeOf(h.Number(reader))))
			h := r.Manual() // with nothing in its memory
			rowsBefore, buffersBefore := touched(h)
			rig.Equal(t, reader+"'s items", len(h.FirstPage(reader).Items), want.items)
			rows, buffers := touched(h)
			if rows, buffers = rows-rowsBefore, buffers-buffersBefore; rows < want.items || rows > want.rows || buffers > want.buffers {
				t.Errorf("%s, after %s: %d rows and %d buffers; want at most %d and %d", reader, statistics, rows, buffers, want.rows, want.buffers)
			}
			t.Logf("%s, after %s: %d rows, %d buffers", reader, statistics, rows, buffers)
		}
	}
}
