package cache

import (
	"context"
	"slices"
	"sync"

	"github.com/maypok86/otter/v2"

	"github.com/fanline/fanline/internal/platform/ids"
)

// Recent is an author's newest post ids, ascending. It may name posts that are gone, but it lacks none above Floor.
type Recent struct {
	Author ids.User
	IDs    []ids.Post
	Floor  ids.Post
}

// recentSet keeps a Recent up to date. It is opened before it is filled, so that it
// collects the posts that the filling query is too early to see.
type recentSet struct {
	mu     sync.Mutex
	recent Recent // readers keep the slice, so its elements are never overwritten
	filled bool
}

func (s *recentSet) get() (_ Recent, filled bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.recent, s.filled
}

func (s *recentSet) bytes() int {
	recent, _ := s.get()
	return 8*cap(recent.IDs) + entryBytes
}

// add reports whether the set has taken more memory.
func (s *recentSet) add(id ids.Post, limit int) (grew bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := s.recent.IDs
	switch at, found := slices.BinarySearch(list, id); {
	case found || id <= s.recent.Floor:
	case at == len(list):
		s.recent.IDs = append(s.recent.IDs, id)
	default: // it was backdated
		s.recent.IDs = slices.Concat(list[:at], []ids.Post{id}, list[at:])
	}
	s.trim(limit)
	return cap(s.recent.IDs) > cap(list)
}

// fill takes in the author's newest depth + 1 posts, or all if there are no more.
func (s *recentSet) fill(loaded []ids.Post, depth, limit int) Recent {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.filled {
		return s.recent
	}
	if len(loaded) > depth {
		s.recent.Floor = max(s.recent.Floor, loaded[0])
	}
	loaded = slices.DeleteFunc(append(loaded, s.recent.IDs...), func(id ids.Post) bool { return id <= s.recent.Floor })
	slices.Sort(loaded)
	s.recent.IDs, s.filled = slices.Compact(loaded), true
	s.trim(limit)
	return s.recent
}

func (s *recentSet) trim(limit int) {
	if over := len(s.recent.IDs) - limit; over > 0 {
		s.recent.IDs, s.recent.Floor = s.recent.IDs[over:], s.recent.IDs[over-1]
	}
}

// addRecent brings the author's set, if it is open, up to date with a new post.
func (c *Contents) addRecent(author ids.User, post ids.Post) {
	if entry, open := c.recents.GetEntryQuietly(author); open && entry.Value.add(post, c.opts.RecentCap) {
		reweigh(c.recents, author)
	}
}

// reweigh has a cache take account of an entry's new size.
func reweigh[K comparable, V any](cache *otter.Cache[K, V], key K) {
	cache.ComputeIfPresent(key, func(value V) (V, otter.ComputeOp) { return value, otter.WriteOp })
}

// Gate runs a query in Postgres when there is room for it.
type Gate func(ctx context.Context, query func() error) error

// idsPerMerge is how many ids are loaded for one read, over all its authors. The more authors share a
// page, the fewer of each one's posts it needs.
const idsPerMerge = 3200

// RecentSets returns the authors' recent sets, in any order. It costs no round trip for those this
// process has seen lately, and one for all the rest.
func (c *Contents) RecentSets(ctx context.Context, authors []ids.User, gate Gate) ([]Recent, error) {
	if len(authors) == 0 {
		return nil, nil
	}
	depth := min(max(idsPerMerge/len(authors), 2), c.opts.RecentCap)
	found, missing := make([]Recent, 0, len(authors)), map[ids.User]*recentSet(nil)
	for _, author := range authors {
		set, open := c.recents.GetIfPresent(author)
		if open {
			recent, filled := set.get()
			// One that was loaded among many more authors is loaded again, if that at least doubles it.
			if filled && (recent.Floor == 0 || 2*len(recent.IDs) > depth) {
				found = append(found, recent)
				continue
			}
			if filled {
				c.recents.Invalidate(author)
			}
		}
		if missing == nil {
			missing = map[ids.User]*recentSet{}
		}
		missing[author], _ = c.recents.SetIfAbsent(author, &recentSet{recent: Recent{Author: author}})
	}
	c.countRecents(len(found), len(missing))
	if len(missing) == 0 {
		return found, nil
	}
	err := gate(ctx, func() error {
		loaded, err := c.fillRecents(ctx, missing, depth)
		found = append(found, loaded...)
		return err
	})
	return found, err
}

// fillRecents loads the sets that whoever was ahead at the gate has not, and returns them all.
func (c *Contents) fillRecents(ctx context.Context, sets map[ids.User]*recentSet, depth int) (all []Recent, err error) {
	var authors []ids.User
	for author, set := range sets {
		if recent, filled := set.get(); filled {
			all = append(all, recent)
		} else {
			authors = append(authors, author)
		}
	}
	if len(authors) == 0 {
		return all, nil
	}
	slices.Sort(authors) // the order of the index
	lists, err := c.store.NewestOfEach(ctx, authors, slices.Repeat([]ids.Post{ids.MaxPost}, len(authors)), 0, depth+1)
	for i, list := range lists {
		all = append(all, sets[authors[i]].fill(list, depth, c.opts.RecentCap))
		reweigh(c.recents, authors[i])
	}
	return all, err
}
