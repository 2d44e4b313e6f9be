package fanout

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/fanout/policy"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// cutChunks moves followers from the outbox into chunks, in one transaction, and returns their jobs.
func (d *Dispatcher) cutChunks(ctx context.Context) ([]*Job, Pass, error) {
	if !time.Now().Before(d.waitlist.nextSweep) {
		if err := d.sweep(ctx); err != nil {
			return nil, Pass{}, err
		}
	}
	unlisted, err := d.listArrivals(ctx)
	authors, oldest := d.waitlist.next(d.opts.AuthorsPerPass)
	if err != nil || len(authors) == 0 {
		return nil, Pass{Waiting: unlisted}, err
	}
	var state queueState
	var plan chunkPlan
	err = pg.LocalTx(ctx, d.deps.DB, func(tx pgx.Tx) (err error) {
		if state, err = d.readState(ctx, tx, authors, oldest); err != nil || !state.ourTurn {
			return err
		}
		if plan, err = d.planChunks(ctx, tx, state); err != nil {
			return err
		}
		return plan.write(ctx, tx, d.large())
	})
	if err != nil || !state.ourTurn {
		return nil, Pass{Waiting: true}, err
	}
	d.waitlist.served(len(authors), plan.unfinished)
	d.chunkFloor.Store(state.oldestChunk)
	return plan.jobs, Pass{Jobs: len(plan.jobs), Waiting: unlisted || len(d.waitlist.turns) > 0, Throttled: plan.throttled}, nil
}

// planChunks divides as much of each debt as is admitted into chunks.
func (d *Dispatcher) planChunks(ctx context.Context, tx pgx.Tx, state queueState) (chunkPlan, error) {
	throttled := admit(state.debts, state.open, d.opts)
	d.deps.Metrics.Throttled.WithLabelValues(string(d.queue)).Add(float64(throttled))
	plan := chunkPlan{nextChunk: state.firstChunk, throttled: throttled > 0}
	var admitted []*debt
	var cuts []graph.Cut
	for _, owed := range state.debts {
		if owed.chunks == 0 {
			plan.unfinished = append(plan.unfinished, owed)
			continue
		}
		admitted = append(admitted, owed)
		cuts = append(cuts, graph.Cut{Author: owed.author, After: owed.after, Ranges: owed.chunks})
	}
	if len(admitted) == 0 {
		return plan, nil
	}
	ranges, err := d.deps.Graph.Cut(ctx, tx, cuts, d.opts.ChunkSize)
	for i := range ranges {
		plan.add(admitted[i], ranges[i])
	}
	return plan, err
}

// queueState is what a pass finds as it begins.
type queueState struct {
	ourTurn bool // if not, another dispatcher is making a pass, and the rest means nothing
	debts   []*debt
	open    map[ids.User]openChunks
	// A chunk's id is the time of its pass, counted on in steps of two: odd for the large queue.
	firstChunk, oldestChunk int64
}

// readState takes the queue's turn, and reads the open chunks and the debts of the given authors.
func (d *Dispatcher) readState(ctx context.Context, tx pgx.Tx, authors, oldest []int64) (state queueState, err error) {
	var queries pgx.Batch
	// Losing this commit in a crash only puts the work back in the outbox.
	queries.Queue(`
		SELECT pg_try_advisory_xact_lock(hashtext('fanline'), hashtext($1)), post_id_at(clock_timestamp()) + $2::boolean::int,
			set_config('synchronous_commit', 'off', true)`,
		string(d.queue), d.large()).QueryRow(func(row pgx.Row) error { return row.Scan(&state.ourTurn, &state.firstChunk, nil) })
	queries.Queue(`
		SELECT author, min(id), count(*), count(*) FILTER (WHERE attempt = 0), count(*) FILTER (WHERE attempt = 0 AND after > 0),
			coalesce(sum(deliveries) FILTER (WHERE attempt = 0), 0)
		FROM chunks WHERE id >= $2 AND large = $1 GROUP BY author`, d.large(), d.chunkFloor.Load()).Query(func(rows pgx.Rows) error {
		var author, lowest int64
		var o openChunks
		state.open, state.oldestChunk = map[ids.User]openChunks{}, state.firstChunk
		_, err := pgx.ForEachRow(rows, []any{&author, &lowest, &o.all, &o.healthy, &o.notFirst, &o.deliveries}, func() error {
			state.open[ids.User(author)] = o
			state.oldestChunk = min(state.oldestChunk, lowest)
			return nil
		})
		return err
	})
	queries.Queue(`
		SELECT w.author, o.*, `+policy.RateColumns+`
		FROM unnest($2::bigint[], $3::bigint[]) w (author, oldest), LATERAL (
			SELECT array_agg(post), array_agg(after), min(since), coalesce(min(trace), '') FROM (
				SELECT * FROM outbox WHERE large = $1 AND author = w.author AND post >= w.oldest ORDER BY post LIMIT $4) first
			HAVING count(*) > 0) o`,
		d.large(), authors, oldest, postsPerJob).Query(func(rows pgx.Rows) (err error) {
		state.debts, err = pgx.CollectRows(rows, d.scanDebt)
		return err
	})
	err = tx.SendBatch(ctx, &queries).Close()
	return state, err
}

// scanDebt keeps, of an author's oldest posts, those that have got as far as the first.
func (d *Dispatcher) scanDebt(row pgx.CollectableRow) (*debt, error) {
	owed := debt{rate: d.opts.AuthorRate}
	var posts, afters []int64
	var ownRate *int
	if err := row.Scan((*int64)(&owed.author), &posts, &afters, (*int64)(&owed.since), &owed.trace, &owed.ahead, &ownRate); err != nil {
		return nil, err
	}
	if ownRate != nil {
		owed.rate = *ownRate
	}
	owed.after = ids.Feed(afters[0])
	for i, post := range posts {
		if afters[i] == afters[0] {
			owed.posts = append(owed.posts, ids.Post(post))
		}
	}
	owed.more = len(posts) == postsPerJob || len(owed.posts) < len(posts)
	return &owed, nil
}
