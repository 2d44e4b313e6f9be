package cache

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store"
)

// repostBytes is the size of one store.Entry.
const repostBytes = 16

// repostSet is the reposts of one post, some of which may be gone. Like a recentSet, it is opened
// before it is filled, so that it collects the reposts that the filling query is too early to see.
type repostSet struct {
	mu      sync.RWMutex
	entries []store.Entry // in order of author
	filled  bool
	tooMany bool // entries is empty, and every read asks Postgres
}

func byAuthor(e store.Entry, author ids.User) int { return cmp.Compare(e.Author, author) }

func (s *repostSet) bytes() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return repostBytes*len(s.entries) + entryBytes
}

// add reports false if the author has another entry, which must since have been deleted. The set
// is then dropped, so that reposting and deleting over and over cannot make it grow.
func (s *repostSet) add(repost store.Entry, limit int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	at, found := slices.BinarySearchFunc(s.entries, repost.Author, byAuthor)
	if found {
		return s.entries[at] == repost
	}
	s.keep(slices.Insert(s.entries, at, repost), limit)
	return true
}

func (s *repostSet) fill(loaded []store.Entry, limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	loaded = append(loaded, s.entries...)
	slices.SortFunc(loaded, func(a, b store.Entry) int { return cmp.Or(byAuthor(a, b.Author), cmp.Compare(a.ID, b.ID)) })
	s.keep(slices.Compact(loaded), limit)
	s.filled = true
}

func (s *repostSet) keep(entries []store.Entry, limit int) {
	s.entries, s.tooMany = entries, s.tooMany || len(entries) > limit
	if s.tooMany {
		s.entries = nil
	}
}

func (s *repostSet) isFilled() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.filled
}

// by returns the entries of the ascending authors, or false if the set is too large to be kept.
// It walks the shorter of the two lists and searches the longer.
func (s *repostSet) by(authors []ids.User) (found []store.Entry, kept bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.entries) <= len(authors) {
		for _, entry := range s.entries {
			if ids.Has(authors, entry.Author) {
				found = append(found, entry)
			}
		}
		return found, !s.tooMany
	}
	rest := s.entries
	for _, author := range authors {
		at, _ := slices.BinarySearchFunc(rest, author, byAuthor)
		for rest = rest[at:]; len(rest) > 0 && rest[0].Author == author; rest = rest[1:] {
			found = append(found, rest[0])
		}
	}
	return found, true
}

// addRepost brings the original's set, if it is open, up to date with a new repost.
func (c *Contents) addRepost(original ids.Post, repost store.Entry) {
	entry, open := c.reposts.GetEntryQuietly(original)
	switch {
	case !open:
	case entry.Value.add(repost, c.opts.mostReposts()):
		reweigh(c.reposts, original)
	default:
		c.reposts.Invalidate(original)
	}
}

// Reposts returns the reposts of each original by the ascending authors. Some may be gone.
func (c *Contents) Reposts(ctx context.Context, originals []ids.Post, authors []ids.User, gate Gate) (map[ids.Post][]store.Entry, error) {
	sets := make(map[ids.Post]*repostSet, len(originals))
	for _, original := range originals {
		set, open := c.reposts.GetIfPresent(original)
		if !open {
			set, _ = c.reposts.SetIfAbsent(original, new(repostSet))
		}
		sets[original] = set
	}
	if len(unfilled(sets)) > 0 {
		if err := gate(ctx, func() error { return c.fillReposts(ctx, sets) }); err != nil {
			return nil, err
		}
	}
	reposts := make(map[ids.Post][]store.Entry, len(sets))
	var unkept []ids.Post
	for original, set := range sets {
		found, kept := set.by(authors)
		reposts[original] = found
		if !kept {
			unkept = append(unkept, original)
		}
	}
	if len(unkept) == 0 {
		return reposts, nil
	}
	return reposts, gate(ctx, func() error {
		found, err := c.store.RepostsBy(ctx, unkept, authors)
		for i := range found {
			reposts[unkept[i]] = found[i]
		}
		return err
	})
}

func unfilled(sets map[ids.Post]*repostSet) (originals []ids.Post) {
	for original, set := range sets {
		if !set.isFilled() {
			originals = append(originals, original)
		}
	}
	return originals
}

// fillReposts loads the sets that whoever was ahead at the gate has not.
func (c *Contents) fillReposts(ctx context.Context, sets map[ids.Post]*repostSet) error {
	originals, limit := unfilled(sets), c.opts.mostReposts()
	if len(originals) == 0 {
		return nil
	}
	loaded, err := c.store.Reposts(ctx, originals, limit+1)
	for i := range loaded {
		sets[originals[i]].fill(loaded[i], limit)
		reweigh(c.reposts, originals[i])
	}
	return err
}
