package feed

import (
	"context"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/cursor"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store"
)

// Posts returns, in order, those of the posts that are live and not hidden from the viewer.
func (s *Service) Posts(ctx context.Context, access Access, wanted ...ids.Post) ([]store.Item, error) {
	r, err := s.Begin(ctx, access, Mode{})
	if err != nil {
		return nil, err
	}
	return r.visible(ctx, wanted)
}

// Post returns a post that is live and not hidden from the viewer, or else store.ErrNoPost.
func (s *Service) Post(ctx context.Context, access Access, id ids.Post) (store.Item, error) {
	items, err := s.Posts(ctx, access, id)
	if err != nil {
		return store.Item{}, err
	}
	if len(items) == 0 {
		return store.Item{}, store.ErrNoPost
	}
	return items[0], nil
}

// ByAuthor returns a page of an author's posts, less those hidden from the viewer.
func (s *Service) ByAuthor(ctx context.Context, access Access, author, from string, limit int) (page Page, err error) {
	before := ids.MaxPost
	if from != "" {
		values, err := cursor.Decode(cursor.Page, "cursor", from, 1, 1)
		if err != nil {
			return page, err
		}
		before = ids.Post(values[0])
	}
	snapshot, err := s.deps.Cache.Refresh(ctx, author)
	source := snapshot.Reader.ID
	if err != nil || source == 0 {
		return page, err
	}
	r := s.ReadingOf(snapshot, graph.View{})
	if access.viewer != Nobody {
		if r, err = s.Begin(ctx, access, Mode{}); err != nil || ids.Has(r.View.Hidden, source) {
			return page, err
		}
	}
	r.View.Sources = []ids.User{source}
	if err := r.merge(ctx, r.View.Sources); err != nil {
		return page, err
	}
	page.Items, before, err = r.page(ctx, before, limit, r.visible)
	if before != 0 {
		page.Next = cursor.Encode(cursor.Page, int64(before))
	}
	return page, err
}
