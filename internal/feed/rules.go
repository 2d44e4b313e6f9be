package feed

import (
	"context"
	"slices"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store"
)

// Reason is why a post is or is not in a feed.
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

// InFeed is the filter that defines the feed. It assumes nothing about where the candidates came
// from: a late job can deliver a post after an unfollow.
func (r *Reading) InFeed(ctx context.Context, candidates []ids.Post) ([]store.Item, error) {
	items, err := r.admitted(ctx, candidates)
	if err != nil {
		return nil, err
	}
	first, err := r.firstAppearances(ctx, items)
	if len(first) == 0 {
		return items, err
	}
	return slices.DeleteFunc(items, first.precede), err
}

// Judge says why InFeed keeps or drops a live item. If it is Repeated, earlier is what shows instead.
func (r *Reading) Judge(ctx context.Context, item store.Item) (reason Reason, earlier ids.Post, err error) {
	if reason := r.judgeAlone(item); reason != Followed {
		return reason, 0, nil
	}
	first, err := r.firstAppearances(ctx, []store.Item{item})
	if first.precede(item) {
		return Repeated, first[item.RepostOf], err
	}
	return Followed, 0, err
}

// visible is the filter outside a feed, where only mutes and blocks apply.
func (r *Reading) visible(ctx context.Context, candidates []ids.Post) ([]store.Item, error) {
	items, err := r.Snapshot.Contents.Items(ctx, candidates)
	return slices.DeleteFunc(items, r.hides), err
}

// admitted returns the live candidates that judgeAlone lets in. A backdated post that arrived after
// the snapshot is left to a later read, or the sync cursor would not cover it.
func (r *Reading) admitted(ctx context.Context, candidates []ids.Post) ([]store.Item, error) {
	items, err := r.Snapshot.Contents.Items(ctx, candidates)
	newest := r.Snapshot.Position.Newest()
	return slices.DeleteFunc(items, func(item store.Item) bool { return item.Arrival > newest || r.judgeAlone(item) != Followed }), err
}

// judgeAlone applies the rules that look at one item and no other.
func (r *Reading) judgeAlone(item store.Item) Reason {
	switch {
	case r.hides(item):
		return Hidden
	case !ids.Has(r.View.Sources, item.Author):
		return NotFollowed
	case r.answersStranger(item):
		return StrayReply
	}
	return Followed
}

// hides reports whether the item, or its original, is by or for someone muted or blocked.
func (r *Reading) hides(item store.Item) bool {
	hidden := r.View.Hidden
	names := func(post *store.Post) bool {
		return post != nil && (ids.Has(hidden, post.Author) || ids.Has(hidden, post.Actor))
	}
	return len(hidden) > 0 && (names(item.Post) || names(item.Original))
}

// answersStranger reports whether the item is a reply to anyone but its own author, the viewer, or
// someone whose posts the viewer sees.
func (r *Reading) answersStranger(item store.Item) bool {
	answered := item.ReplyAuthor
	if answered == 0 || answered == item.Author || answered == r.Snapshot.Reader.ID {
		return false
	}
	return !ids.Has(r.View.Sources, answered) || r.Snapshot.Contents.Erased(answered)
}

// appearances maps an original to the post at which it first shows in a feed, as itself or as a repost.
type appearances map[ids.Post]ids.Post

// precede reports whether item is a repost of something that shows earlier.
func (a appearances) precede(item store.Item) bool {
	earliest, found := a[item.RepostOf]
	return found && earliest < item.ID
}

// firstAppearances finds them for the originals of the items that are reposts.
func (r *Reading) firstAppearances(ctx context.Context, items []store.Item) (appearances, error) {
	var candidates []ids.Post
	for _, item := range items {
		if item.Original != nil {
			candidates = append(candidates, item.RepostOf)
		}
	}
	if len(candidates) == 0 {
		return nil, nil
	}
	reposts, err := r.Snapshot.Contents.Reposts(ctx, candidates, r.View.Sources, r.service.gate)
	if err != nil {
		return nil, err
	}
	for _, entries := range reposts {
		for _, entry := range entries {
			candidates = append(candidates, entry.ID)
		}
	}
	admitted, err := r.admitted(ctx, candidates)
	first := appearances{}
	for _, item := range admitted {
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
