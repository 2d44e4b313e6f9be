package feed

import (
	"context"
	"slices"

	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/store"
)

// Publish is store.Posts.Publish, and also returns each post as a read would show it.
// Receipts come back whenever the posts were stored, even with an error.
func (s *Service) Publish(ctx context.Context, drafts []store.Draft) ([]store.Receipt, []store.Item, error) {
	cache := s.mirror.Cache() // from before the commit, so never that of a database that has lost it
	receipts, err := s.posts.Publish(ctx, drafts...)
	if err != nil {
		return nil, nil, err
	}
	items := make([]store.Item, len(drafts))
	var unsure []ids.Post // those whose draft does not say it all
	for i, receipt := range receipts {
		draft := &drafts[i]
		if items[i], err = draft.Item(receipt); err != nil {
			return receipts, nil, err
		}
		if !receipt.Created || draft.RepostOf != 0 {
			unsure = append(unsure, receipt.ID)
		} else if cache != nil && draft.Actor == "" && draft.ReplyTo == 0 {
			cache.Offer(items[i].Post)
		}
	}
	if len(unsure) == 0 {
		return receipts, items, nil
	}
	stored, err := s.Posts(ctx, "", unsure...)
	for i, item := range items { // one that has just gone keeps the draft's form
		if at := slices.IndexFunc(stored, func(found store.Item) bool { return found.ID == item.ID }); at >= 0 {
			items[i] = stored[at]
		}
	}
	return receipts, items, err
}
