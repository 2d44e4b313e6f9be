package fanout

import (
	"context"
	"math/rand/v2"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/pg"
)

// authorsPerPass bounds a pass. Passes go round the waiting authors in order.
const authorsPerPass = 256

// plan moves followers from the outbox into chunks, in one transaction, and returns their jobs.
func (d *Dispatcher) plan(ctx context.Context) (jobs []*Job, waiting bool, err error) {
	err = pg.LocalTx(ctx, d.db, func(tx pgx.Tx) error {
		jobs, waiting = nil, true
		lanes, load, err := d.survey(ctx, tx)
		if err != nil || load == nil {
			return err
		}
		whole := d.last == 0 && len(lanes) < authorsPerPass
		if d.last = 0; len(lanes) == authorsPerPass {
			d.last = lanes[len(lanes)-1].Author
		}
		admitted, throttled := admit(lanes, load, d.cfg)
		d.metrics.Throttled.WithLabelValues(string(d.queue)).Add(float64(throttled))
		if len(admitted) == 0 {
			waiting = !whole || len(lanes) > 0
			return nil
		}

		cuts := make([]graph.Cut, len(admitted))
		for i, l := range admitted {
			cuts[i] = graph.Cut{Author: l.Author, After: l.After, Ranges: l.chunks}
		}
		cut, err := d.graph.Cut(ctx, tx, cuts)
		if err != nil {
			return err
		}
		var book ledger
		waiting = !whole || len(admitted) < len(lanes)
		for i, l := range admitted {
			waiting = book.enter(l, cut[i]) || waiting
		}
		jobs = book.jobs
		return book.write(ctx, tx, d.queue)
	})
	return jobs, waiting, err
}

// survey takes the queue's turn and reads the next authors' lanes and the open chunks.
// The load is nil if another dispatcher has the turn.
func (d *Dispatcher) survey(ctx context.Context, tx pgx.Tx) (lanes []*lane, load map[ids.User]inFlight, err error) {
	var mine bool
	var queries pgx.Batch
	// Losing this commit in a crash only puts the work back in the outbox.
	queries.Queue("SELECT pg_try_advisory_xact_lock(hashtext('fanline'), hashtext($1)), set_config('synchronous_commit', 'off', true)",
		string(d.queue)).QueryRow(func(row pgx.Row) error { return row.Scan(&mine, nil) })
	queries.Queue(`
		SELECT author, count(*), count(*) FILTER (WHERE attempt = 0), count(*) FILTER (WHERE attempt = 0 AND after > 0),
			coalesce(sum(deliveries) FILTER (WHERE attempt = 0), 0)
		FROM chunks WHERE since > 0 AND large = $1 GROUP BY author`, d.queue == Large).Query(func(rows pgx.Rows) error {
		var author int64
		var f inFlight
		load = map[ids.User]inFlight{}
		_, err := pgx.ForEachRow(rows, []any{&author, &f.open, &f.chunks, &f.sequels, &f.deliveries}, func() error {
			load[ids.User(author)] = f
			return nil
		})
		return err
	})
	queries.Queue(`
		WITH RECURSIVE waiting (author) AS (
			SELECT min(author) FROM outbox WHERE large = $1 AND author > $2
			UNION ALL
			SELECT (SELECT min(author) FROM outbox WHERE large = $1 AND author > w.author) FROM waiting w WHERE author IS NOT NULL)
		SELECT w.author, o.*,
			coalesce((SELECT spent_until - clock_timestamp() FROM budgets WHERE author = w.author), '-1 day'),
			coalesce((SELECT rate FROM rate_overrides WHERE author = w.author AND until > now()), $5)
		FROM (SELECT author FROM waiting WHERE author IS NOT NULL LIMIT $3) w, LATERAL (
			SELECT array_agg(post), array_agg(after), min(since), coalesce(min(trace), '') FROM (
				SELECT * FROM outbox WHERE large = $1 AND author = w.author ORDER BY post LIMIT $4) oldest) o`,
		d.queue == Large, int64(d.last), authorsPerPass, postsPerJob, d.cfg.AuthorRate).Query(func(rows pgx.Rows) (err error) {
		lanes, err = pgx.CollectRows(rows, scanLane)
		return err
	})
	if err := tx.SendBatch(ctx, &queries).Close(); err != nil || !mine {
		return nil, nil, err
	}
	return lanes, load, nil
}

func scanLane(row pgx.CollectableRow) (*lane, error) {
	var l lane
	var posts, afters []int64
	if err := row.Scan((*int64)(&l.Author), &posts, &afters, (*int64)(&l.Since), &l.Trace, &l.Ahead, &l.Rate); err != nil {
		return nil, err
	}
	l.After = ids.User(afters[0])
	for i, post := range posts {
		if afters[i] == afters[0] {
			l.Posts = append(l.Posts, ids.Post(post))
		}
	}
	l.More = len(posts) == postsPerJob || len(l.Posts) < len(posts)
	return &l, nil
}

// ledger gathers what a pass decided, as the columns of its one write.
type ledger struct {
	jobs []*Job

	authors, posts, afters []int64 // outbox rows, and where each has got to

	spenders []int64
	seconds  []float64
}

// enter records that a lane's posts go to the given ranges, and reports whether it has more to send.
func (b *ledger) enter(l *lane, cut []graph.Slice) (more bool) {
	followers := 0
	for _, s := range cut {
		followers += s.Followers
	}
	posts := l.affordable(followers)
	for _, s := range cut {
		if s.Followers > 0 {
			b.jobs = append(b.jobs, &Job{Chunk: rand.Int64(), Posts: posts, Range: s.Range, Since: l.Since, followers: s.Followers, trace: l.Trace})
		}
	}
	through := cut[len(cut)-1].Through
	for _, post := range posts {
		b.authors, b.posts, b.afters = append(b.authors, int64(l.Author)), append(b.posts, int64(post)), append(b.afters, int64(through))
	}
	if followers > 0 {
		b.spenders, b.seconds = append(b.spenders, int64(l.Author)), append(b.seconds, l.cost(followers*len(posts)))
	}
	return through != ids.MaxUser || l.More || len(posts) < len(l.Posts)
}

func (b *ledger) write(ctx context.Context, tx pgx.Tx, queue Queue) error {
	var chunks, authors, afters, throughs, sinces, deliveries, lasts, posts []int64
	for _, job := range b.jobs {
		posts, deliveries = append(posts, ids.Ints(job.Posts)...), append(deliveries, int64(job.followers*len(job.Posts)))
		chunks, authors, sinces = append(chunks, job.Chunk), append(authors, int64(job.Author)), append(sinces, int64(job.Since))
		afters, throughs, lasts = append(afters, int64(job.After)), append(throughs, int64(job.Through)), append(lasts, int64(len(posts)))
	}
	var writes pgx.Batch
	// Each chunk's posts are a slice of one flat array, since Postgres has no ragged ones.
	writes.Queue(`
		INSERT INTO chunks (id, author, after, through, since, deliveries, large, posts)
		SELECT id, author, after, through, since, deliveries, $8, ($9::bigint[])[coalesce(lag(last) OVER (), 0) + 1 : last]
		FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[], $7::int[])
			c (id, author, after, through, since, deliveries, last)`,
		chunks, authors, afters, throughs, sinces, deliveries, lasts, queue == Large, posts)
	writes.Queue(`
		MERGE INTO outbox o USING unnest($2::bigint[], $3::bigint[], $4::bigint[]) sent (author, post, through)
		ON o.large = $1 AND o.author = sent.author AND o.post = sent.post
		WHEN MATCHED AND sent.through = $5 THEN DELETE
		WHEN MATCHED THEN UPDATE SET after = sent.through`,
		queue == Large, b.authors, b.posts, b.afters, int64(ids.MaxUser))
	writes.Queue(`
		INSERT INTO budgets AS b
		SELECT author, now() + seconds * interval '1 second' FROM unnest($1::bigint[], $2::float8[]) s (author, seconds) ORDER BY author
		ON CONFLICT (author) DO UPDATE SET spent_until = excluded.spent_until + greatest(b.spent_until - now(), '0')`,
		b.spenders, b.seconds)
	return tx.SendBatch(ctx, &writes).Close()
}
