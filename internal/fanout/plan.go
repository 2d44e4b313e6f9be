package fanout

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/pg"
)

// authorsPerPass bounds a pass. Passes go round the waiting authors in turn.
const authorsPerPass = 256

// plan moves followers from the outbox into chunks, in one transaction, and returns their jobs.
// waiting reports whether the outbox may hold more.
func (d *Dispatcher) plan(ctx context.Context) (jobs []*Job, waiting bool, err error) {
	if !time.Now().Before(d.waitlist.nextSweep) {
		if err := d.sweep(ctx); err != nil {
			return nil, false, err
		}
	}
	unlisted, err := d.listArrivals(ctx)
	authors, oldest := d.waitlist.next(authorsPerPass)
	if err != nil || len(authors) == 0 {
		return nil, false, err
	}
	var found survey
	var unfinished []*lane
	err = pg.LocalTx(ctx, d.db, func(tx pgx.Tx) (err error) {
		if found, err = d.survey(ctx, tx, authors, oldest); err == nil && found.ourTurn {
			jobs, unfinished, err = d.cutChunks(ctx, tx, found)
		}
		return err
	})
	if err != nil {
		return nil, false, err
	}
	if found.ourTurn {
		d.waitlist.served(len(authors), unfinished)
		d.chunkFloor.Store(found.oldestChunk)
	}
	return jobs, unlisted || len(d.waitlist.turns) > 0, nil
}

// cutChunks records chunks for as much of each lane as is admitted. It returns their jobs, and the
// lanes that have more to send.
func (d *Dispatcher) cutChunks(ctx context.Context, tx pgx.Tx, found survey) (jobs []*Job, unfinished []*lane, err error) {
	admitted, throttled := admit(found.lanes, found.load, d.cfg)
	d.metrics.Throttled.WithLabelValues(string(d.queue)).Add(float64(throttled))
	if len(admitted) == 0 {
		return nil, found.lanes, nil
	}
	cuts := make([]graph.Cut, len(admitted))
	for i, l := range admitted {
		cuts[i] = graph.Cut{Author: l.Author, After: l.After, Ranges: l.chunks}
	}
	cut, err := d.graph.Cut(ctx, tx, cuts)
	if err != nil {
		return nil, nil, err
	}
	book := ledger{nextChunk: found.firstChunk}
	unfinished = slices.DeleteFunc(found.lanes, func(l *lane) bool { return l.chunks > 0 })
	for i, l := range admitted {
		if book.enter(l, cut[i]) {
			unfinished = append(unfinished, l)
		}
	}
	return book.jobs, unfinished, book.write(ctx, tx, d.queue)
}

// survey is what a pass finds as it begins.
type survey struct {
	ourTurn bool // if not, another dispatcher is making a pass, and the rest means nothing
	lanes   []*lane
	load    map[ids.User]inFlight
	// A chunk's id is the time of its pass, counted on in steps of two: odd for the large queue.
	firstChunk, oldestChunk int64
}

// survey takes the queue's turn, and reads the open chunks and the lanes of the given authors.
func (d *Dispatcher) survey(ctx context.Context, tx pgx.Tx, authors, oldest []int64) (found survey, err error) {
	var queries pgx.Batch
	// Losing this commit in a crash only puts the work back in the outbox.
	queries.Queue(`
		SELECT pg_try_advisory_xact_lock(hashtext('fanline'), hashtext($1)), post_id_at(clock_timestamp()) + $2::boolean::int,
			set_config('synchronous_commit', 'off', true)`,
		string(d.queue), d.queue == Large).QueryRow(func(row pgx.Row) error { return row.Scan(&found.ourTurn, &found.firstChunk, nil) })
	queries.Queue(`
		SELECT author, min(id), count(*), count(*) FILTER (WHERE attempt = 0), count(*) FILTER (WHERE attempt = 0 AND after > 0),
			coalesce(sum(deliveries) FILTER (WHERE attempt = 0), 0)
		FROM chunks WHERE id >= $2 AND large = $1 GROUP BY author`, d.queue == Large, d.chunkFloor.Load()).Query(func(rows pgx.Rows) error {
		var author, lowest int64
		var f inFlight
		found.load, found.oldestChunk = map[ids.User]inFlight{}, found.firstChunk
		_, err := pgx.ForEachRow(rows, []any{&author, &lowest, &f.open, &f.chunks, &f.sequels, &f.deliveries}, func() error {
			found.load[ids.User(author)], found.oldestChunk = f, min(found.oldestChunk, lowest)
			return nil
		})
		return err
	})
	queries.Queue(`
		SELECT w.author, o.*,
			coalesce((SELECT spent_until - clock_timestamp() FROM budgets WHERE author = w.author AND spent_at <= clock_timestamp()), '-1 day'),
			coalesce((SELECT rate FROM rate_overrides WHERE author = w.author AND until > now()), $5)
		FROM unnest($2::bigint[], $3::bigint[]) w (author, oldest), LATERAL (
			SELECT array_agg(post), array_agg(after), min(since), coalesce(min(trace), '') FROM (
				SELECT * FROM outbox WHERE large = $1 AND author = w.author AND post >= w.oldest ORDER BY post LIMIT $4) first
			HAVING count(*) > 0) o`,
		d.queue == Large, authors, oldest, postsPerJob, d.cfg.AuthorRate).Query(func(rows pgx.Rows) (err error) {
		found.lanes, err = pgx.CollectRows(rows, scanLane)
		return err
	})
	err = tx.SendBatch(ctx, &queries).Close()
	return found, err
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
	jobs      []*Job
	nextChunk int64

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
			b.jobs = append(b.jobs, &Job{Chunk: b.nextChunk, Posts: posts, Range: s.Range, Since: l.Since, followers: s.Followers, trace: l.Trace})
			b.nextChunk += 2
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
		ON CONFLICT (author) DO UPDATE SET spent_at = now(),
			spent_until = excluded.spent_until + greatest(CASE WHEN b.spent_at <= clock_timestamp() THEN b.spent_until - now() END, '0')`,
		b.spenders, b.seconds)
	return tx.SendBatch(ctx, &writes).Close()
}
