package ops

import (
	"context"
	"slices"

	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store"
)

// The reasons that are not rules.
const (
	NoSuchPost   feed.Reason = "no_such_post"
	Deleted      feed.Reason = "deleted"
	AuthorErased feed.Reason = "author_erased"
	OriginalGone feed.Reason = "original_gone"
	Pending      feed.Reason = "pending"
	Lost         feed.Reason = "missing_from_timeline"
)

// Route is how an author's posts now reach a reader.
type Route string

// The routes.
const (
	Pushed         Route = "pushed"
	PullTier       Route = "pull_tier"
	AdaptivePull   Route = "adaptive_pull"
	ReaderInactive Route = "reader_inactive"
)

// Explanation says whether a read would show a post now, and why.
type Explanation struct {
	InFeed  bool        `json:"in_feed"`
	Reason  feed.Reason `json:"reason"`
	Route   Route       `json:"route,omitzero"` // only for a post that belongs in the feed
	Author  string      `json:"author,omitzero"`
	Earlier ids.Post    `json:"earlier,omitzero,string"` // the appearance that hides a repost
}

// Explain judges one post for one reader, without marking them active or rebuilding anything.
func (o *Ops) Explain(ctx context.Context, reader string, post ids.Post) (Explanation, error) {
	user, err := o.Graph.User(ctx, reader)
	if err != nil {
		return Explanation{}, err
	}
	// The path is read before the timeline, so a delivery in between cannot look like a loss.
	paths, err := o.paths(ctx, graph.HomeOf(user.Number), post)
	if err != nil || len(paths) == 0 {
		return Explanation{Reason: NoSuchPost}, err
	}
	path := paths[0]
	r, err := o.inspect(ctx, reader)
	if err != nil {
		return Explanation{}, err
	}
	items, err := r.Snapshot.Contents.Items(ctx, []ids.Post{post})
	if err != nil {
		return Explanation{}, err
	}
	e := Explanation{Author: path.Author}
	switch {
	case path.Deleted:
		e.Reason = Deleted
	case path.Erased:
		e.Reason = AuthorErased
	case len(items) == 0:
		e.Reason = OriginalGone
	default:
		e.Reason, e.Earlier, err = r.Judge(ctx, items[0])
	}
	if err != nil || e.Reason != feed.Followed {
		return e, err
	}

	e.Route = path.route(r.Snapshot.Reader)
	switch {
	case finds(r, items[0].Post):
		e.InFeed = true
	case path.Owed:
		e.InFeed, e.Reason = true, Pending
	default:
		e.Reason = Lost
	}
	return e, nil
}

func (p path) route(reader graph.Reader) Route {
	switch {
	case !reader.Active:
		return ReaderInactive
	case p.Pulled:
		return PullTier
	case !p.Push:
		return AdaptivePull
	}
	return Pushed
}

// finds reports whether a read of the feed would come across the post even if it were not pending.
func finds(r *feed.Reading, post *store.Post) bool {
	t := r.Timeline
	if t == nil || ids.Has(r.Lacking(), post.Author) {
		return true
	}
	return ids.Has(t.Sources, post.Author) && (post.ID <= t.Entries.Floor || slices.Contains(t.Entries.IDs(), post.ID))
}
