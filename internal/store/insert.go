package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// Receipt is the outcome of storing one draft.
type Receipt struct {
	ID        ids.Post
	Arrival   ids.Arrival // only if Created
	CreatedAt time.Time
	Created   bool // false when the draft repeated an earlier one
	Author    ids.User
}

// StoreDrafts is a WITH clause that stores an Insertion, whose Args are its $1 to $10. It names its
// result `stored`, which has a row for each draft. The statement must run in the Insertion's Write.
const StoreDrafts = `stored AS MATERIALIZED (
	SELECT * FROM store_posts($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) WITH ORDINALITY s (post, created_at, created, author, arrival, n))`

const (
	// longContent is the size past which Postgres compresses content or stores it apart. That is most
	// of the work of storing such a post, so it is staged: written before the order lock is taken.
	longContent = 2000
	// pieceBytes is how much staged content one statement carries. The driver copies a statement
	// several times, and copies of many megabytes would hold up the whole process.
	pieceBytes = 256 << 10
)

// piece is the long content of some drafts, and their places in the Insertion, counted from 1.
type piece struct {
	places []int64
	bodies []string
	datas  []*string
	bytes  int
}

const stagePiece = `
	INSERT INTO posts (id, author, created_at, body, data)
	SELECT staged_post_id(unnest($1::bigint[])), 0, now(), unnest($2::text[]), unnest($3::text[])`

// Insertion is checked drafts, laid out as the columns that Postgres takes.
type Insertion struct {
	drafts []*Draft

	authors                            []string
	actors, bodies, datas, externalIDs []*string
	digests                            [][]byte
	times                              []*time.Time
	replyTos, repostOfs                []*int64
	scores                             []*float64

	pieces []piece
}

// Add appends a draft.
func (in *Insertion) Add(d *Draft) {
	in.drafts = append(in.drafts, d)
	body, data := &d.Body, pg.OrNull(string(d.Data))
	if size := len(d.Body) + len(d.Data); size > longContent {
		if len(in.pieces) == 0 || in.pieces[len(in.pieces)-1].bytes >= pieceBytes {
			in.pieces = append(in.pieces, piece{})
		}
		p := &in.pieces[len(in.pieces)-1]
		p.places, p.bodies, p.datas = append(p.places, int64(len(in.drafts))), append(p.bodies, d.Body), append(p.datas, data)
		p.bytes += size
		body, data = nil, nil
	}
	in.authors = append(in.authors, d.Author)
	in.actors = append(in.actors, pg.OrNull(d.Actor))
	in.bodies = append(in.bodies, body)
	in.datas = append(in.datas, data)
	in.externalIDs = append(in.externalIDs, pg.OrNull(d.ExternalID))
	in.digests = append(in.digests, d.Digest())
	in.times = append(in.times, pg.OrNull(d.CreatedAt.UTC()))
	in.replyTos = append(in.replyTos, pg.OrNull(int64(d.ReplyTo)))
	in.repostOfs = append(in.repostOfs, pg.OrNull(int64(d.RepostOf)))
	in.scores = append(in.scores, d.Score)
}

// Write runs, as one transaction, the statements that queue adds. Before them it stages long content,
// creates users and takes the order lock, so they see all that was done under that lock before.
func (in *Insertion) Write(ctx context.Context, db *pg.DB, queue func(*pgx.Batch)) error {
	lockAndQueue := func(batch *pgx.Batch) {
		batch.Queue("SELECT create_users($1::text[] || $2::text[]), lock_order()", in.authors, in.actors)
		queue(batch)
	}
	if len(in.pieces) <= 1 { // one round trip will do
		return pg.WriteBatch(ctx, db, func(batch *pgx.Batch) {
			for _, p := range in.pieces {
				batch.Queue(stagePiece, p.places, p.bodies, p.datas)
			}
			lockAndQueue(batch)
		})
	}
	return pg.Tx(ctx, db, func(tx pgx.Tx) error {
		for _, p := range in.pieces {
			if _, err := tx.Exec(ctx, stagePiece, p.places, p.bodies, p.datas); err != nil {
				return err
			}
		}
		var batch pgx.Batch
		lockAndQueue(&batch)
		return tx.SendBatch(ctx, &batch).Close()
	})
}

// Args returns the arguments of StoreDrafts, followed by more.
func (in *Insertion) Args(more ...any) []any {
	return slices.Concat([]any{
		in.authors, in.actors, in.bodies, in.datas, in.externalIDs, in.digests, in.times, in.replyTos, in.repostOfs, in.scores,
	}, more)
}

// Refusals returns the drafts that made StoreDrafts fail with err, in order. It returns none if the
// failure was not the drafts' fault.
func (in *Insertion) Refusals(err error) (refusals []fault.ItemError) {
	var reasons map[int]string
	raised, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || raised.Code != "FL001" || json.Unmarshal([]byte(raised.Detail), &reasons) != nil {
		return nil
	}
	for _, index := range slices.Sorted(maps.Keys(reasons)) {
		refusals = append(refusals, fault.ItemError{Index: index, Err: refusal(reasons[index], in.drafts[index])})
	}
	return refusals
}

// refusal words one of the reasons that store_posts gives.
func refusal(reason string, d *Draft) error {
	reference := "reply_to"
	if d.RepostOf != 0 {
		reference = "repost_of"
	}
	switch reason {
	case "deleted":
		return fault.New(fault.Gone, "external_id", "belongs to a post that was deleted or erased; use a new one")
	case "differs":
		return fault.New(fault.Conflict, "external_id", "was first used with a different request; repeat that one exactly, or use a new id")
	case "reposted":
		return fault.New(fault.Conflict, reference, "names a post that this author has reposted already")
	case "early":
		return fault.New(fault.Invalid, "created_at", "is earlier than the post being reposted")
	case "blocked":
		return fault.New(fault.Conflict, reference, "cannot name this post while either user blocks the other")
	}
	return fault.New(fault.Invalid, reference, "names a post that does not exist or was deleted")
}
