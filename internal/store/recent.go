package store

import (
	"context"
	"slices"
	"sync"

	"github.com/fanline/fanline/internal/ids"
)

// Run is ascending post ids. It may name posts that are gone, but it lacks none above Floor.
type Run struct {
	IDs   []ids.Post
	Floor ids.Post
}

// recentSet is an author's newest posts, ascending. It is opened before it is filled, so that it
// collects the posts that the filling query is too early to see.
type recentSet struct {
	author ids.User
	mu     sync.Mutex
	run    Run // readers keep the slice, so its elements are never overwritten
	filled bool
}

func (s *recentSet) add(id ids.Post, limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.run.IDs); n == 0 || id > s.run.IDs[n-1] {
		s.run.IDs = append(s.run.IDs, id)
		s.trim(limit)
	}
}

func (s *recentSet) fill(loaded []ids.Post, limit int) Run {
	s.mu.Lock()
	defer s.mu.Unlock()
	loaded = append(loaded, s.run.IDs...)
	slices.Sort(loaded)
	s.run.IDs, s.filled = slices.Compact(loaded), true
	s.trim(limit)
	return s.run
}

func (s *recentSet) trim(limit int) {
	if over := len(s.run.IDs) - limit; over > 0 {
		s.run = Run{IDs: s.run.IDs[over:], Floor: max(s.run.Floor, s.run.IDs[over-1])}
	}
}

// appendTo reports false, and appends nothing, until the set is filled.
func (s *recentSet) appendTo(runs *[]Run) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.filled {
		*runs = append(*runs, s.run)
	}
	return s.filled
}

// Gate runs a query in Postgres when there is room for it.
type Gate func(ctx context.Context, query func() error) error

// Recent returns the authors' recent sets, in any order. It costs no round trip for those this
// process has seen lately, and one for all the rest.
func (c *Cache) Recent(ctx context.Context, authors []ids.User, gate Gate) ([]Run, error) {
	runs, missing := make([]Run, 0, len(authors)), []*recentSet(nil)
	for _, author := range authors {
		set, found := c.recents.GetIfPresent(author)
		if !found {
			set, _ = c.recents.SetIfAbsent(author, &recentSet{author: author})
		}
		if !set.appendTo(&runs) {
			missing = append(missing, set)
		}
	}
	c.countRecents(len(runs), len(missing))
	if len(missing) == 0 {
		return runs, nil
	}
	err := gate(ctx, func() error {
		// After a restart, those ahead at the gate have usually loaded the same sets.
		if missing = slices.DeleteFunc(missing, func(set *recentSet) bool { return set.appendTo(&runs) }); len(missing) == 0 {
			return nil
		}
		authors := make([]ids.User, len(missing))
		for i, set := range missing {
			authors[i] = set.author
		}
		limit := c.db.cfg.AuthorRecentCap
		lists, err := c.db.byAuthor(ctx, authors, slices.Repeat([]ids.Post{ids.MaxPost}, len(authors)), 0, limit+1)
		for i, list := range lists {
			runs = append(runs, missing[i].fill(list, limit))
		}
		return err
	})
	return runs, err
}
