package cache

import (
	"context"
	"slices"
	"sync"

	"github.com/fanline/fanline/internal/platform/ids"
)

// Recent is an author's newest post ids, ascending. It may name posts that are gone, but it lacks none above Floor.
type Recent struct {
	IDs   []ids.Post
	Floor ids.Post
}

// recentSet keeps a Recent up to date. It is opened before it is filled, so that it
// collects the posts that the filling query is too early to see.
type recentSet struct {
	author ids.User
	mu     sync.Mutex
	recent Recent // readers keep the slice, so its elements are never overwritten
	filled bool
}

func (s *recentSet) add(id ids.Post, limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.recent.IDs); n == 0 || id > s.recent.IDs[n-1] {
		s.recent.IDs = append(s.recent.IDs, id)
		s.trim(limit)
	}
}

func (s *recentSet) fill(loaded []ids.Post, limit int) Recent {
	s.mu.Lock()
	defer s.mu.Unlock()
	loaded = append(loaded, s.recent.IDs...)
	slices.Sort(loaded)
	s.recent.IDs, s.filled = slices.Compact(loaded), true
	s.trim(limit)
	return s.recent
}

func (s *recentSet) trim(limit int) {
	if over := len(s.recent.IDs) - limit; over > 0 {
		s.recent = Recent{IDs: s.recent.IDs[over:], Floor: max(s.recent.Floor, s.recent.IDs[over-1])}
	}
}

// appendTo reports false, and appends nothing, until the set is filled.
func (s *recentSet) appendTo(found *[]Recent) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.filled {
		*found = append(*found, s.recent)
	}
	return s.filled
}

// Gate found a query in Postgres when there is room for it.
type Gate func(ctx context.Context, query func() error) error

// RecentSets returns the authors' recent sets, in any order. It costs no round trip for those this
// process has seen lately, and one for all the rest.
func (c *Contents) RecentSets(ctx context.Context, authors []ids.User, gate Gate) ([]Recent, error) {
	found, missing := make([]Recent, 0, len(authors)), []*recentSet(nil)
	for _, author := range authors {
		set, open := c.recents.GetIfPresent(author)
		if !open {
			set, _ = c.recents.SetIfAbsent(author, &recentSet{author: author})
		}
		if !set.appendTo(&found) {
			missing = append(missing, set)
		}
	}
	c.countRecents(len(found), len(missing))
	if len(missing) == 0 {
		return found, nil
	}
	err := gate(ctx, func() error {
		// After a restart, those ahead at the gate have usually loaded the same sets.
		missing = slices.DeleteFunc(missing, func(set *recentSet) bool { return set.appendTo(&found) })
		if len(missing) == 0 {
			return nil
		}
		authors := make([]ids.User, len(missing))
		for i, set := range missing {
			authors[i] = set.author
		}
		limit := c.opts.RecentCap
		lists, err := c.store.NewestOfEach(ctx, authors, slices.Repeat([]ids.Post{ids.MaxPost}, len(authors)), 0, limit+1)
		for i, list := range lists {
			found = append(found, missing[i].fill(list, limit))
		}
		return err
	})
	return found, err
}
