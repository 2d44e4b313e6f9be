package feed

import (
	"context"

	"github.com/fanline/fanline/internal/ids"
)

// The reasons that are not rules.
const (
	NoSuchPost   Reason = "no_such_post"
	Deleted      Reason = "deleted"
	AuthorErased Reason = "author_erased"
	OriginalGone Reason = "original_gone"
	Pending      Reason = "pending"
	Lost         Reason = "missing_from_timeline"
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
	InFeed  bool     `json:"in_feed"`
	Reason  Reason   `json:"reason"`
	Route   Route    `json:"route,omitzero"` // only for a post that belongs in the feed
	Author  string   `json:"author,omitzero"`
	Earlier ids.Post `json:"earlier,omitzero,string"` // the appearance that hides a repost
}

// Explain judges one post for one reader, without marking them active or rebuilding anything.
func (s *Service) Explain(ctx context.Context, reader string, post ids.Post) (Explanation, error) {
	user, err := s.graph.User(ctx, reader)
	if err != nil {
		return Explanation{}, err
	}
	// The path is read before the timeline, so a delivery in between cannot look like a loss.
	paths, err := s.graph.Paths(ctx, user.Number, post)
	if err != nil || len(paths) == 0 {
		return Explanation{Reason: NoSuchPost}, err
	}
	path := paths[0]
	r, err := s.peek(ctx, reader)
	if err != nil {
		return Explanation{}, err
	}
	items, err := r.Items(ctx, []ids.Post{post})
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
		e.Reason = r.judge(items[0])
	}
	if e.Reason != Followed {
		return e, nil
	}
	item := items[0]
	if item.Original != nil {
		first, err := r.firstAppearances(ctx, []ids.Post{item.RepostOf})
		if earliest, found := first[item.RepostOf]; err != nil || found && earliest < post {
			e.Reason, e.Earlier = Repeated, earliest
			return e, err
		}
	}

	switch {
	case !r.Reader.Active:
		e.Route = ReaderInactive
	case path.Pulled:
		e.Route = PullTier
	case !path.Push:
		e.Route = AdaptivePull
	default:
		e.Route = Pushed
	}
	switch {
	case r.finds(item.Post):
		e.InFeed = true
	case path.Owed:
		e.Reason = Pending
	default:
		e.Reason = Lost
	}
	return e, nil
}
