package publish

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/fanout"
	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/store"
)

// submission is the drafts of one request, which are stored together or not at all.
type submission struct {
	drafts []store.Draft
	trace  string
}

// outcome has a receipt for each of a submission's drafts, or else a refusal.
type outcome struct {
	receipts []store.Receipt
	refusal  error
}

// storeAndOwe is one statement, so no post exists without the debt of delivering it.
const storeAndOwe = "WITH " + store.StoreDrafts + ", " + fanout.OweStored + `
	SELECT post, coalesce(arrival, 0), created_at, created, author, large FROM routed ORDER BY n`

type storedPost struct {
	store.Receipt
	Large bool
}

// commit stores submissions in one transaction. Any that are refused are set aside together, and the rest go again.
func (s *Service) commit(ctx context.Context, group []submission) ([]outcome, error) {
	outcomes := make([]outcome, len(group))
	for {
		var insertion store.Insertion
		var traces []*string
		var owners []int // for each draft, its submission
		for i, sub := range group {
			if outcomes[i].refusal != nil {
				continue
			}
			for j := range sub.drafts {
				insertion.Add(&sub.drafts[j])
				traces, owners = append(traces, pg.OrNull(sub.trace)), append(owners, i)
			}
		}
		if len(owners) == 0 {
			return outcomes, nil
		}
		stored, err := s.write(ctx, &insertion, traces)
		if refusals := insertion.Refusals(err); refusals != nil {
			for _, refused := range slices.Backward(refusals) { // so that each submission is left with its first
				owner := owners[refused.Index]
				outcomes[owner].refusal = fault.At(refused.Index-slices.Index(owners, owner), refused.Err)
			}
			continue
		}
		if err != nil {
			return nil, err
		}
		for i, post := range stored {
			outcomes[owners[i]].receipts = append(outcomes[owners[i]].receipts, post.Receipt)
			if post.Created {
				s.deps.Fanout.Wake(fanout.QueueFor(post.Large))
				s.deps.Meter.Count(post.Author, 0, 1)
				s.deps.Metrics.Posts.Inc()
			}
		}
		return outcomes, nil
	}
}

func (s *Service) write(ctx context.Context, insertion *store.Insertion, traces []*string) (stored []storedPost, err error) {
	err = insertion.Write(ctx, s.deps.DB, func(batch *pgx.Batch) {
		batch.Queue(storeAndOwe, insertion.Args(traces, s.deps.Fanout.LargeAbove())...).Query(func(rows pgx.Rows) (err error) {
			stored, err = pgx.CollectRows(rows, pgx.RowToStructByPos[storedPost])
			return err
		})
	})
	return stored, err
}
