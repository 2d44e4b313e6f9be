// Package publish is every write of a post through the API: creating, editing, deleting and scoring.
// A new post is stored together with the debt of delivering it, and fan-out is then woken.
package publish

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fanline/fanline/internal/fanout"
	"github.com/fanline/fanline/internal/fanout/policy"
	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/auth"
	"github.com/fanline/fanline/internal/platform/batch"
	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/metrics"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/platform/tracing"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/store/cache"
)

// Deps is what a Service writes to, and tells.
type Deps struct {
	DB      *pg.DB
	Posts   *store.Posts
	Graph   *graph.Graph
	Cache   *cache.Cache
	Feed    *feed.Service
	Fanout  *fanout.Fanout
	Meter   *policy.Meter
	Metrics *metrics.Set
}

// Service writes posts. Each method returns only once its write is durable.
type Service struct {
	deps Deps
	// Single posts share a commit. Batches go one at a time, which bounds the size of a statement.
	singles, batches batch.Batcher[submission, outcome]
}

// New returns a Service.
func New(deps Deps) *Service {
	s := &Service{deps: deps}
	s.singles = batch.Batcher[submission, outcome]{Run: s.commit, Timeout: 5 * time.Second, Max: 128}
	s.batches = batch.Batcher[submission, outcome]{Run: s.commit, Timeout: 10 * time.Second, Max: 1}
	return s
}

// A writer is shown the post as it is stored, whatever anyone has muted.
var asWriter = feed.As(auth.Backend{}, feed.Nobody)

// Published is a post as a read would show it, and whether this request made it.
type Published struct {
	Item    store.Item
	Receipt store.Receipt
}

// Create stores all the drafts or none. A refusal is a fault.ItemError.
func (s *Service) Create(ctx context.Context, drafts ...store.Draft) ([]Published, error) {
	for i := range drafts {
		if err := s.check(ctx, &drafts[i]); err != nil {
			return nil, fault.At(i, err)
		}
	}
	contents := s.deps.Cache.Contents() // from before the commit, so never those of a database that has lost it
	commits := &s.singles
	if len(drafts) > 1 {
		commits = &s.batches
	}
	result, err := commits.Do(ctx, submission{drafts: drafts, trace: tracing.Parent(ctx)})
	if err != nil {
		return nil, fmt.Errorf("publish: %w", err)
	}
	if result.refusal != nil {
		return nil, result.refusal
	}
	return s.show(ctx, drafts, result.receipts, contents)
}

func (s *Service) check(ctx context.Context, d *store.Draft) error {
	if err := d.Check(); err != nil {
		return err
	}
	return cmp.Or(s.deps.Graph.CheckCreatable(ctx, "author", d.Author), s.deps.Graph.CheckCreatable(ctx, "actor", d.Actor))
}

// show renders the posts from their drafts, and reads back those whose draft does not say it all.
// Plain new posts are offered to contents, which may be nil, since their readers are about to ask.
func (s *Service) show(ctx context.Context, drafts []store.Draft, receipts []store.Receipt, contents *cache.Contents) ([]Published, error) {
	published := make([]Published, len(drafts))
	var unsure []ids.Post
	for i, receipt := range receipts {
		draft := &drafts[i]
		item, err := draft.Item(receipt)
		if err != nil {
			return nil, err
		}
		published[i] = Published{Item: item, Receipt: receipt}
		if !receipt.Created || draft.RepostOf != 0 {
			unsure = append(unsure, receipt.ID)
		} else if contents != nil && draft.Actor == "" && draft.ReplyTo == 0 {
			contents.Offer(item.Post)
		}
	}
	if len(unsure) == 0 {
		return published, nil
	}
	items, err := s.deps.Feed.Posts(ctx, asWriter, unsure...)
	stored := make(map[ids.Post]store.Item, len(items))
	for _, item := range items {
		stored[item.ID] = item
	}
	for i, p := range published { // one that has just gone keeps the draft's form
		published[i].Item = cmp.Or(stored[p.Item.ID], p.Item)
	}
	return published, err
}

// Edit replaces a post's body or data, as store.Posts.Edit does, and returns the post.
func (s *Service) Edit(ctx context.Context, id ids.Post, body *string, data jsontext.Value) (store.Item, error) {
	if err := s.deps.Posts.Edit(ctx, id, body, data); err != nil {
		return store.Item{}, err
	}
	return s.deps.Feed.Post(ctx, asWriter, id)
}

// Delete removes a post's content for good. Deleting it again is harmless.
func (s *Service) Delete(ctx context.Context, id ids.Post) error { return s.deps.Posts.Delete(ctx, id) }

// DeleteExternal is Delete by an author's own id for the post, as store.Posts.DeleteExternal does it.
func (s *Service) DeleteExternal(ctx context.Context, author, externalID string) error {
	return s.deps.Posts.DeleteExternal(ctx, author, externalID)
}

// SetScores stores all the scores or none.
func (s *Service) SetScores(ctx context.Context, scores []store.Score) error {
	return s.deps.Posts.SetScores(ctx, scores)
}
