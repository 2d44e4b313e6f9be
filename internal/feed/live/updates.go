package live

import (
	"context"
	"slices"

	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/store"
)

// maxUnread is where counting stops.
const maxUnread = 100

// Updates is what a feed gained since a sync cursor, newest first.
type Updates struct {
	Items []store.Item
	Sync  string
	More  bool // still newer posts wait
	Reset bool // the cursor is of no more use: reload the feed
}

// Updates returns the oldest limit of the posts that a sync cursor has not seen.
func (s *Service) Updates(ctx context.Context, access feed.Access, since string, limit int) (Updates, error) {
	from, err := feed.ParseSync("since", since)
	if err != nil {
		return Updates{}, err
	}
	r, err := s.deps.Feed.Begin(ctx, access, feed.Mode{Touch: true})
	if err != nil {
		return Updates{}, err
	}
	present := r.Present()
	reset := Updates{Sync: present.String(), Reset: true}
	if from.Edges != present.Edges {
		return reset, nil
	}
	unseen, tooMany, err := r.Unseen(ctx, from)
	if err != nil || tooMany {
		return reset, err
	}
	u := Updates{Sync: reset.Sync}
	for candidates := range slices.Chunk(unseen, limit+1) {
		shown, err := r.InFeed(ctx, candidates)
		if err != nil {
			return Updates{}, err
		}
		u.Items = append(u.Items, shown...)
		if len(u.Items) > limit {
			u = Updates{Items: u.Items[:limit], Sync: from.Past(u.Items[limit-1].ID).String(), More: true}
			break
		}
	}
	slices.Reverse(u.Items)
	return u, nil
}

// Unread counts other people's posts and actions since a sync cursor or, given "", the viewer's
// marker. capped says that there may be more than were counted.
func (s *Service) Unread(ctx context.Context, access feed.Access, since string) (count int, capped bool, err error) {
	if since == "" {
		if since, err = s.storedMarker(ctx, access.Viewer()); err != nil {
			return 0, false, err
		}
	}
	var from feed.SyncPoint
	if since != "" {
		if from, err = feed.ParseSync("since", since); err != nil {
			return 0, false, err
		}
	}
	r, err := s.deps.Feed.Begin(ctx, access, feed.Mode{})
	if err != nil {
		return 0, false, err
	}
	unseen, tooMany, err := r.Unseen(ctx, from)
	if err != nil {
		return 0, false, err
	}
	viewer := r.Snapshot.Reader.ID
	for candidates := range slices.Chunk(unseen, maxUnread+1) {
		items, err := r.InFeed(ctx, candidates)
		if err != nil {
			return 0, false, err
		}
		count += len(slices.DeleteFunc(items, func(item store.Item) bool { return item.Author == viewer || item.Actor == viewer }))
		if count > maxUnread {
			return maxUnread, true, nil
		}
	}
	return count, tooMany && len(unseen) > 0, nil
}
