package feed

import (
	"context"

	"github.com/fanline/fanline/internal/cursor"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/store"
)

// Posts returns, in order, those of the posts that are live and not hidden from viewer, who may be "".
func (s *Service) Posts(ctx context.Context, viewer string, wanted ...ids.Post) ([]store.Item, error) {
	r, err := s.begin(ctx, viewer, false, true)
	if err != nil {
		return nil, err
	}
	return r.anywhere(ctx, wanted)
}

// Post returns a post that is live and not hidden from viewer, who may be "", or else store.ErrNoPost.
func (s *Service) Post(ctx context.Context, viewer string, id ids.Post) (store.Item, error) {
	items, err := s.Posts(ctx, viewer, id)
	if err != nil {
		return store.Item{}, err
	}
	if len(items) == 0 {
		return store.Item{}, store.ErrNoPost
	}
	return items[0], nil
}

// ByAuthor returns a page of an author's posts, less those hidden from viewer, who may be "".
func (s *Service) ByAuthor(ctx context.Context, author, viewer, from string, limit int) (page Page, err error) {
	var position []int64
	if from != "" {
		if position, err = cursor.Decode(cursor.Page, "cursor", from, 1, 1); err != nil {
			return page, err
		}
	}
	v, err := s.lookUp(ctx, author)
	if err != nil || v.Reader.ID == 0 {
		return page, err
	}
	r := &reading{Service: s, Voucher: v}
	if viewer != "" {
		if r, err = s.begin(ctx, viewer, false, true); err != nil || ids.Has(r.hidden, v.Reader.ID) {
			return page, err
		}
	}
	r.sources = []ids.User{v.Reader.ID}
	if err := r.useRuns(ctx, r.sources, store.Log{}); err != nil {
		return page, err
	}
	if page.Items, position, err = r.page(ctx, position, limit, r.anywhere); position != nil {
		page.Next = cursor.Encode(cursor.Page, position...)
	}
	return page, err
}
