package fanout

import (
	"context"
	"fmt"
	"time"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// While any snapshot stays open, as under pg_dump, Postgres keeps every finished row of the outbox
// and of chunks, and a scan from the start of either walks over them all. So a pass starts each of
// its scans where live rows can begin, and only an occasional sweep starts from nothing.
const (
	// sweepEvery is how soon work is found that has come back behind those bounds, as after a crash.
	sweepEvery = 5 * time.Second
	// mostListed bounds the rows that one look at the outbox returns.
	mostListed = 10_000
)

// waitlist is the authors who may have posts in one queue's outbox, in the order of their turns.
type waitlist struct {
	turns  []ids.User
	oldest map[ids.User]ids.Post // no post of the author's waits below this

	seen      int64    // the outbox has been read up to this seq
	sweptTo   ids.User // where the next sweep resumes, if the last had too many authors
	nextSweep time.Time
}

func (w *waitlist) add(author ids.User, post ids.Post) {
	if oldest, listed := w.oldest[author]; listed {
		w.oldest[author] = min(oldest, post)
		return
	}
	w.turns, w.oldest[author] = append(w.turns, author), post
}

// next returns the authors whose turn it is, and each one's oldest post.
func (w *waitlist) next(most int) (authors, oldest []int64) {
	for _, author := range w.turns[:min(most, len(w.turns))] {
		authors, oldest = append(authors, int64(author)), append(oldest, int64(w.oldest[author]))
	}
	return authors, oldest
}

// served ends the turns of the first n authors. Those with unfinished debts go to the back.
func (w *waitlist) served(n int, unfinished []*debt) {
	for _, author := range w.turns[:n] {
		delete(w.oldest, author)
	}
	w.turns = w.turns[n:]
	for _, owed := range unfinished {
		w.add(owed.author, owed.posts[0])
	}
}

// listArrivals adds the authors of the posts that have entered the outbox since the last call.
// It reports whether more of those may remain.
func (d *Dispatcher) listArrivals(ctx context.Context) (more bool, err error) {
	type arrival struct {
		Large  bool
		Author ids.User
		Oldest ids.Post
		Seq    int64
		Posts  int
	}
	arrivals, err := pg.Query[arrival](ctx, d.deps.DB, `
		SELECT large, author, min(post), max(seq), count(*) FROM (SELECT * FROM outbox WHERE seq > $1 ORDER BY seq LIMIT $2) o
		GROUP BY large, author ORDER BY author`, d.waitlist.seen, mostListed)
	if err != nil {
		return false, fmt.Errorf("list new posts: %w", err)
	}
	posts := 0
	for _, a := range arrivals {
		if a.Large == d.large() {
			d.waitlist.add(a.Author, a.Oldest)
		}
		d.waitlist.seen, posts = max(d.waitlist.seen, a.Seq), posts+a.Posts
	}
	return posts == mostListed, nil
}

// sweep finds the waiting authors and the oldest open chunk without relying on what is remembered.
func (d *Dispatcher) sweep(ctx context.Context) error {
	w := &d.waitlist
	var authors, oldest []int64
	var lastSeq, chunkFloor int64
	err := d.deps.DB.QueryRow(ctx, `
		WITH RECURSIVE waiting (author, post) AS (
			(SELECT author, post FROM outbox WHERE large = $1 AND author > $2 ORDER BY author, post LIMIT 1)
			UNION ALL
			SELECT o.* FROM waiting w, LATERAL (
				SELECT author, post FROM outbox WHERE large = $1 AND author > w.author ORDER BY author, post LIMIT 1) o)
		SELECT array_agg(author), array_agg(post), (SELECT CASE WHEN is_called THEN last_value ELSE 0 END FROM outbox_seq),
			least((SELECT min(id) FROM chunks WHERE large = $1), post_id_at(now() - $4::interval))
		FROM (SELECT * FROM waiting LIMIT $3) found`,
		d.large(), int64(w.sweptTo), mostListed, passTimeout).Scan(&authors, &oldest, &lastSeq, &chunkFloor)
	if err != nil {
		return fmt.Errorf("sweep the outbox: %w", err)
	}
	for i, author := range authors {
		w.add(ids.User(author), ids.Post(oldest[i]))
	}
	w.sweptTo = 0
	if len(authors) == mostListed {
		w.sweptTo = ids.User(authors[mostListed-1])
	}
	w.seen = min(w.seen, lastSeq) // a failover or a restore can take the sequence back
	w.nextSweep = time.Now().Add(sweepEvery)
	d.chunkFloor.Store(chunkFloor)
	return nil
}
