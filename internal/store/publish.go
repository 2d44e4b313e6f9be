package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fanline/fanline/internal/fault"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/pg"
	"github.com/fanline/fanline/internal/tracing"
)

// Receipt is the outcome of publishing one draft.
type Receipt struct {
	ID        ids.Post
	CreatedAt time.Time
	Created   bool // false when the draft repeated an earlier one
	Author    ids.User
	Large     bool // the author has enough followers for the large queue
}

type submission struct {
	drafts []Draft
	trace  string
}

type verdict struct {
	receipts []Receipt
	err      error
}

// Publish stores all the drafts or none, together with the debt of delivering them, and returns
// once that is durable. A refusal is a fault.ItemError.
func (p *Posts) Publish(ctx context.Context, drafts ...Draft) ([]Receipt, error) {
	for i := range drafts {
		if err := drafts[i].Check(); err != nil {
			return nil, fault.At(i, err)
		}
	}
	group := &p.singles
	if len(drafts) > 1 {
		group = &p.batches
	}
	v, err := group.Do(ctx, submission{drafts, tracing.Parent(ctx)})
	if err != nil {
		return nil, fmt.Errorf("publish: %w", err)
	}
	return v.receipts, v.err
}

// commit stores submissions in one transaction. A refused one is set aside and the rest go again.
func (p *Posts) commit(ctx context.Context, group []submission) ([]verdict, error) {
	verdicts := make([]verdict, len(group))
	for {
		var args publishArgs
		var owners []int // for each draft, its submission
		for i, s := range group {
			for j := 0; j < len(s.drafts) && verdicts[i].err == nil; j++ {
				args.add(&s.drafts[j], s.trace)
				owners = append(owners, i)
			}
		}
		if len(owners) == 0 {
			return verdicts, nil
		}
		receipts, err := pg.WriteQuery[Receipt](ctx, p.db, "SELECT * FROM publish($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
			args.authors, args.actors, args.bodies, args.datas, args.externalIDs, args.digests, args.times,
			args.replyTos, args.repostOfs, args.scores, args.traces, p.cfg.LargeAbove)
		if raised, ok := errors.AsType[*pgconn.PgError](err); ok && raised.Code == "FL001" {
			at, _ := strconv.Atoi(raised.Detail)
			owner := owners[at]
			index := at - slices.Index(owners, owner)
			verdicts[owner].err = fault.At(index, refusal(raised.Message, &group[owner].drafts[index]))
			continue
		}
		for i, receipt := range receipts {
			verdicts[owners[i]].receipts = append(verdicts[owners[i]].receipts, receipt)
		}
		return verdicts, err
	}
}

func refusal(reason string, d *Draft) error {
	switch reason {
	case "deleted":
		return fault.New(fault.Gone, "external_id", "belongs to a post that was deleted or erased; use a new one")
	case "differs":
		return fault.New(fault.Conflict, "external_id", "was first used with a different request; repeat that one exactly, or use a new id")
	case "reposted":
		return fault.New(fault.Conflict, "repost_of", "names a post that this author has reposted already")
	case "early":
		return fault.New(fault.Invalid, "created_at", "is earlier than the post being reposted")
	}
	field := "reply_to"
	if d.RepostOf != 0 {
		field = "repost_of"
	}
	if reason == "blocked" {
		return fault.New(fault.Conflict, field, "cannot name this post while either user blocks the other")
	}
	return fault.New(fault.Invalid, field, "names a post that does not exist or was deleted")
}

// publishArgs holds drafts as the columns that the publish function takes.
type publishArgs struct {
	authors, bodies                    []string
	actors, datas, externalIDs, traces []*string
	digests                            [][]byte
	times                              []*time.Time
	replyTos, repostOfs                []*int64
	scores                             []*float64
}

func (a *publishArgs) add(d *Draft, trace string) {
	a.authors = append(a.authors, d.Author)
	a.bodies = append(a.bodies, d.Body)
	a.actors = append(a.actors, pg.OrNull(d.Actor))
	a.datas = append(a.datas, pg.OrNull(string(d.Data)))
	a.externalIDs = append(a.externalIDs, pg.OrNull(d.ExternalID))
	a.traces = append(a.traces, pg.OrNull(trace))
	a.digests = append(a.digests, d.Digest())
	a.times = append(a.times, pg.OrNull(d.CreatedAt.UTC()))
	a.replyTos = append(a.replyTos, pg.OrNull(int64(d.ReplyTo)))
	a.repostOfs = append(a.repostOfs, pg.OrNull(int64(d.RepostOf)))
	a.scores = append(a.scores, d.Score)
}
