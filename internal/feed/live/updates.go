package live

import (
	"cmp"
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

// Updates returns the first limit of the posts that arrived after a sync cursor.
func (s *Service) Updates(ctx context.Context, access feed.Access, since string, limit int) (Updates, error) {
	from, err := feed.ParseSync("since", since)
	if err != nil {
		return Updates{}, err
	}
	r, err := s.deps.Feed.Begin(ctx, access, feed.Mode{Touch: true})
	if err != nil {
		return Updates{}, err
	}
	if present := r.Present(); from.ViewVersion != present.ViewVersion {
		return Updates{Sync: present.String(), Reset: true}, nil
	}
	next, err := advance(ctx, r, from, limit+1, func(taken []store.Item) bool { return len(taken) == limit })
	slices.SortFunc(next.items, func(a, b store.Item) int { return cmp.Compare(b.ID, a.ID) })
	return Updates{Items: next.items, Sync: next.to.String(), More: next.more, Reset: next.tooFarBehind}, err
}

// step is a feed's items from one sync point to the next, in order of arrival.
type step struct {
	items        []store.Item
	to           feed.SyncPoint
	more         bool // to is short of the present
	tooFarBehind bool // to is the present, but the items are left out
}

// advance takes the items after from until they are enough. It loads atOnce posts at a time.
func advance(ctx context.Context, r *feed.Reading, from feed.SyncPoint, atOnce int, enough func(taken []store.Item) bool) (step, error) {
	next := step{to: r.Present()}
	candidates, tooMany, err := r.ArrivedAfter(ctx, from.Through)
	if next.tooFarBehind = tooMany; tooMany || err != nil {
		return next, err
	}
	for some := range slices.Chunk(candidates, atOnce) {
		items, err := r.InFeed(ctx, some)
		if err != nil {
			return step{}, err
		}
		for _, item := range items {
			if enough(next.items) {
				next.to.Through, next.more = next.items[len(next.items)-1].Arrival, true
				return next, nil
			}
			next.items = append(next.items, item)
		}
	}
	return next, nil
}

// Unread counts other people's posts and actions since a sync cursor or, given "", the viewer's
// marker. capped says that there may be more than were counted.
func (s *Service) Unread(ctx context.Context, access feed.Access, since string) (count int, capped bool, err error) {
	var from feed.SyncPoint
	if since == "" {
		from, _, err = s.storedMarker(ctx, access.Viewer())
	} else {
		from, err = feed.ParseSync("since", since)
	}
	if err != nil {
		return 0, false, err
	}
	r, err := s.deps.Feed.Begin(ctx, access, feed.Mode{})
	if err != nil {
		return 0, false, err
	}
	unseen, tooMany, err := r.ArrivedAfter(ctx, from.Through)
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
