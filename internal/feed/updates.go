package feed

import (
	"cmp"
	"context"
	"slices"

	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/store"
)

const (
	// maxBehind is how many new posts a client may be behind before it is told to reload.
	maxBehind = 1000
	// maxUnread is where counting stops.
	maxUnread = 100
)

// Updates is what a reader's feed gained since a sync cursor, newest first.
type Updates struct {
	Items []store.Item
	Sync  string
	More  bool // still newer posts wait
	Reset bool // the cursor is of no more use: reload the feed
}

// Updates returns the oldest limit of the posts that a sync cursor has not seen.
func (s *Service) Updates(ctx context.Context, reader, since string, limit int) (Updates, error) {
	from, err := parseSync("since", since)
	if err != nil {
		return Updates{}, err
	}
	r, err := s.begin(ctx, reader, true, true)
	if err != nil {
		return Updates{}, err
	}
	u := Updates{Sync: r.present().String(), Reset: true}
	if from.edges != r.edges() {
		return u, nil
	}
	unseen, tooMany, err := r.unseen(ctx, from)
	if err != nil || tooMany {
		return u, err
	}
	for u.Reset = false; len(unseen) > 0 && len(u.Items) <= limit; {
		n := min(len(unseen), limit+1)
		shown, err := r.atHome(ctx, unseen[:n])
		if err != nil {
			return Updates{}, err
		}
		u.Items, unseen = append(u.Items, shown...), unseen[n:]
	}
	if u.More = len(u.Items) > limit; u.More {
		u.Items = u.Items[:limit]
		u.Sync = from.past(u.Items[limit-1].ID).String()
	}
	slices.Reverse(u.Items)
	return u, nil
}

// unseen returns, oldest first, the candidates that a client at from may have missed. None
// waits on delivery. If there are too many, it returns only the newest.
func (r *reading) unseen(ctx context.Context, from syncPoint) (candidates []ids.Post, tooMany bool, err error) {
	if from.through > r.Newest { // from before a restore
		return nil, true, nil
	}
	if err := r.addUnsettled(ctx, from.settled); err != nil {
		return nil, false, err
	}
	if candidates, tooMany, err = r.atMost(ctx, from.through, r.Newest, maxBehind); err != nil {
		return nil, false, err
	}
	if !tooMany {
		window, tooWide, err := r.atMost(ctx, from.settled, from.through, maxHidden)
		if err != nil {
			return nil, false, err
		}
		seen, err := r.shownSum(ctx, window)
		if err != nil {
			return nil, false, err
		}
		if seen != from.seen {
			candidates, tooMany = append(candidates, window...), tooWide
		}
	}
	slices.Reverse(candidates)
	return candidates, tooMany, nil
}

// atMost returns the candidates in (after, through], newest first, or says that there are more than
// limit. Only Postgres may say so, as the caches also hold muted and deleted posts.
func (r *reading) atMost(ctx context.Context, after, through ids.Post, limit int) (candidates []ids.Post, tooMany bool, err error) {
	candidates, err = r.between(ctx, after, through+1, limit+1)
	if len(candidates) > limit && r.floor < r.Newest {
		candidates, err = r.pull(ctx, after, through+1, limit+1)
	}
	return candidates, len(candidates) > limit, err
}

// Unread counts the posts since a sync cursor or, given "", the reader's marker. The reader's own
// posts and actions do not count. capped says that there may be more than were counted.
func (s *Service) Unread(ctx context.Context, reader, since string) (count int, capped bool, err error) {
	if since == "" {
		if since, err = s.graph.Marker(ctx, reader); err != nil {
			return 0, false, err
		}
	}
	from, err := parseSync("since", cmp.Or(since, syncPoint{}.String()))
	if err != nil {
		return 0, false, err
	}
	r, err := s.begin(ctx, reader, false, true)
	if err != nil {
		return 0, false, err
	}
	own := func(item store.Item) bool { return item.Author == r.Reader.ID || item.Actor == r.Reader.ID }
	unseen, capped, err := r.unseen(ctx, from)
	if err != nil {
		return 0, false, err
	}
	for candidates := range slices.Chunk(unseen, maxUnread+1) {
		items, err := r.atHome(ctx, candidates)
		if err != nil {
			return 0, false, err
		}
		count += len(slices.DeleteFunc(items, own))
		if count > maxUnread {
			return maxUnread, true, nil
		}
	}
	return count, capped && len(unseen) > 0, nil
}
