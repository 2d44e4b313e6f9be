package feed

import (
	"context"
	"slices"

	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/store"
)

// Reason is why a post is or is not in a reader's home.
type Reason string

// The rules that keep a live post out, in the order they are tried, and the reason if none does.
const (
	Hidden      Reason = "muted_or_blocked"
	NotFollowed Reason = "not_followed"
	StrayReply  Reason = "reply_to_stranger"
	Repeated    Reason = "appeared_earlier"
	Followed    Reason = "followed"
)

// filter turns candidates into the items to show, in the same order.
type filter func(ctx context.Context, candidates []ids.Post) ([]store.Item, error)

// atHome is the filter that defines the home feed. It assumes nothing about where the candidates
// came from: a late job can deliver a post after an unfollow.
func (r *reading) atHome(ctx context.Context, candidates []ids.Post) ([]store.Item, error) {
	items, err := r.admitted(ctx, candidates)
	if err != nil {
		return nil, err
	}
	var originals []ids.Post
	for _, item := range items {
		if item.Original != nil {
			originals = append(originals, item.RepostOf)
		}
	}
	if len(originals) == 0 {
		return items, nil
	}
	first, err := r.firstAppearances(ctx, originals)
	return slices.DeleteFunc(items, func(item store.Item) bool {
		earliest, found := first[item.RepostOf]
		return found && earliest < item.ID
	}), err
}

// firstAppearances finds where each original first shows, as itself or as a repost.
func (r *reading) firstAppearances(ctx context.Context, originals []ids.Post) (map[ids.Post]ids.Post, error) {
	reposts, err := r.Reposts(ctx, originals, r.sources, r.gate)
	if err != nil {
		return nil, err
	}
	for _, entries := range reposts {
		for _, entry := range entries {
			originals = append(originals, entry.ID)
		}
	}
	appearances, err := r.admitted(ctx, originals)
	first := make(map[ids.Post]ids.Post)
	for _, item := range appearances {
		original := item.ID
		if item.Original != nil {
			original = item.RepostOf
		}
		if earliest, found := first[original]; !found || item.ID < earliest {
			first[original] = item.ID
		}
	}
	return first, err
}

func (r *reading) admitted(ctx context.Context, candidates []ids.Post) ([]store.Item, error) {
	items, err := r.Items(ctx, candidates)
	return slices.DeleteFunc(items, func(item store.Item) bool { return r.judge(item) != Followed }), err
}

// judge applies the rules that look at one item alone.
func (r *reading) judge(item store.Item) Reason {
	switch to := item.ReplyAuthor; {
	case r.hides(item):
		return Hidden
	case !ids.Has(r.sources, item.Author):
		return NotFollowed
	case to != 0 && to != item.Author && to != r.Reader.ID && (!ids.Has(r.sources, to) || r.Erased(to)):
		return StrayReply
	}
	return Followed
}

// hides reports whether the item is by, or for, someone muted or blocked.
func (r *reading) hides(item store.Item) bool {
	names := func(post *store.Post) bool {
		return post != nil && (ids.Has(r.hidden, post.Author) || ids.Has(r.hidden, post.Actor))
	}
	return len(r.hidden) > 0 && (names(item.Post) || names(item.Original))
}

// anywhere is the filter outside the home feed, where only mutes and blocks apply.
func (r *reading) anywhere(ctx context.Context, candidates []ids.Post) ([]store.Item, error) {
	items, err := r.Items(ctx, candidates)
	return slices.DeleteFunc(items, r.hides), err
}
