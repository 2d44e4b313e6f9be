package fanout

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/fanout/policy"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
)

// chunkPlan is what one pass decided.
type chunkPlan struct {
	jobs       []*Job
	unfinished []*debt // those whose authors have more waiting
	throttled  bool    // some wait for their rate
	nextChunk  int64
	spending   policy.Spending

	// Outbox rows, and the feed that each has now got to.
	progress struct{ authors, posts, throughs []int64 }
}

// add plans to send a debt's posts to the given ranges, which adjoin.
func (p *chunkPlan) add(owed *debt, ranges []graph.Slice) {
	followers := 0
	for _, r := range ranges {
		followers += r.Followers
	}
	posts := owed.affordablePosts(followers)
	for _, r := range ranges {
		if r.Followers > 0 {
			p.jobs = append(p.jobs, &Job{Chunk: p.nextChunk, Posts: posts, Range: r.Range, Since: owed.since, followers: r.Followers, trace: owed.trace})
			p.nextChunk += 2
		}
	}
	through := ranges[len(ranges)-1].Through
	for _, post := range posts {
		p.progress.authors = append(p.progress.authors, int64(owed.author))
		p.progress.posts = append(p.progress.posts, int64(post))
		p.progress.throughs = append(p.progress.throughs, int64(through))
	}
	if followers > 0 {
		p.spending.Add(owed.author, followers*len(posts), owed.rate)
	}
	if through != ids.MaxFeed || owed.more || len(posts) < len(owed.posts) {
		p.unfinished = append(p.unfinished, owed)
	}
}

// write records the chunks, moves the outbox on, and spends the authors' budgets.
func (p *chunkPlan) write(ctx context.Context, tx pgx.Tx, large bool) error {
	if len(p.progress.posts) == 0 {
		return nil
	}
	var chunks, authors, afters, throughs, sinces, deliveries, lasts, posts []int64
	for _, job := range p.jobs {
		chunks = append(chunks, job.Chunk)
		authors = append(authors, int64(job.Author))
		afters = append(afters, int64(job.After))
		throughs = append(throughs, int64(job.Through))
		sinces = append(sinces, int64(job.Since))
		deliveries = append(deliveries, int64(job.followers*len(job.Posts)))
		posts = append(posts, ids.Ints(job.Posts)...)
		lasts = append(lasts, int64(len(posts)))
	}
	var writes pgx.Batch
	// Each chunk's posts are a slice of one flat array, since Postgres has no ragged ones.
	writes.Queue(`
		INSERT INTO chunks (id, author, after, through, since, deliveries, large, posts)
		SELECT id, author, after, through, since, deliveries, $8, ($9::bigint[])[coalesce(lag(last) OVER (), 0) + 1 : last]
		FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[], $7::int[])
			c (id, author, after, through, since, deliveries, last)`,
		chunks, authors, afters, throughs, sinces, deliveries, lasts, large, posts)
	// Each row is looked up by its key first. Given a plain join, a planner that takes the outbox for
	// empty reads all of it. The queue's turn keeps the rows where they are meanwhile.
	writes.Queue(`
		MERGE INTO outbox o USING (
			SELECT (SELECT ctid FROM outbox WHERE large = $1 AND author = s.author AND post = s.post) AS place, through
			FROM unnest($2::bigint[], $3::bigint[], $4::bigint[]) s (author, post, through) OFFSET 0) sent
		ON o.ctid = sent.place
		WHEN MATCHED AND sent.through = $5 THEN DELETE
		WHEN MATCHED THEN UPDATE SET after = sent.through`,
		large, p.progress.authors, p.progress.posts, p.progress.throughs, int64(ids.MaxFeed))
	p.spending.Queue(&writes)
	return tx.SendBatch(ctx, &writes).Close()
}
