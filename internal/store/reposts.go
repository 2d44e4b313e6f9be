package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/maypok86/otter/v2"

	"github.com/fanline/fanline/internal/config"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/pg"
)

// entrySize is the bytes of one Entry.
const entrySize = 16

// repostBudget is the bytes that a process spends on repost sets.
func repostBudget(cfg config.Config) int { return cfg.CacheMB << 20 / 16 }

// mostReposts is the size of the largest set that is kept: half of the budget.
func mostReposts(cfg config.Config) int { return repostBudget(cfg) / 2 / entrySize }

// repostSet is the reposts of one post, some of which may be gone. Like a recentSet, it is opened
// before it is filled, so that it collects the reposts that the filling query is too early to see.
type repostSet struct {
	mu      sync.RWMutex
	entries []Entry // in order of author
	filled  bool
	tooMany bool // entries is empty, and every read asks Postgres
}

func byAuthor(e Entry, author ids.User) int { return cmp.Compare(e.Author, author) }

func (s *repostSet) bytes() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return entrySize*len(s.entries) + entryBytes
}

// add reports false if the author has another entry, which must since have been deleted. The set
// is then dropped, so that reposting and deleting over and over cannot make it grow.
func (s *repostSet) add(repost Entry, limit int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	at, found := slices.BinarySearchFunc(s.entries, repost.Author, byAuthor)
	if found {
		return s.entries[at] == repost
	}
	s.keep(slices.Insert(s.entries, at, repost), limit)
	return true
}

func (s *repostSet) fill(loaded []Entry, limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	loaded = append(loaded, s.entries...)
	slices.SortFunc(loaded, func(a, b Entry) int { return cmp.Or(byAuthor(a, b.Author), cmp.Compare(a.ID, b.ID)) })
	s.keep(slices.Compact(loaded), limit)
	s.filled = true
}

func (s *repostSet) keep(entries []Entry, limit int) {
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
func (s *repostSet) by(authors []ids.User) (found []Entry, kept bool) {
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
func (c *Cache) addRepost(original ids.Post, repost Entry) {
	entry, open := c.reposts.GetEntryQuietly(original)
	switch {
	case !open:
	case entry.Value.add(repost, mostReposts(c.db.cfg)):
		c.reweigh(original)
	default:
		c.reposts.Invalidate(original)
	}
}

// reweigh has the cache take account of a set's new size.
func (c *Cache) reweigh(original ids.Post) {
	c.reposts.ComputeIfPresent(original, func(set *repostSet) (*repostSet, otter.ComputeOp) { return set, otter.WriteOp })
}

// Reposts returns the reposts of each original by the ascending authors. Some may be gone.
func (c *Cache) Reposts(ctx context.Context, originals []ids.Post, authors []ids.User, gate Gate) (map[ids.Post][]Entry, error) {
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
	reposts := make(map[ids.Post][]Entry, len(sets))
	var unkept []ids.Post
	for original, set := range sets {
		found, kept := set.by(authors)
		if reposts[original] = found; !kept {
			unkept = append(unkept, original)
		}
	}
	if len(unkept) == 0 {
		return reposts, nil
	}
	return reposts, gate(ctx, func() error {
		found, err := c.db.reposts(ctx, unkept, "AND author = ANY($2) ORDER BY author", ids.Ints(authors))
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
func (c *Cache) fillReposts(ctx context.Context, sets map[ids.Post]*repostSet) error {
	originals, limit := unfilled(sets), mostReposts(c.db.cfg)
	if len(originals) == 0 {
		return nil
	}
	loaded, err := c.db.reposts(ctx, originals, "LIMIT $2", limit+1)
	for i := range loaded {
		sets[originals[i]].fill(loaded[i], limit)
		c.reweigh(originals[i])
	}
	return err
}

// reposts returns, for each original, those of its reposts that the clause keeps.
func (p *Posts) reposts(ctx context.Context, originals []ids.Post, clause string, arg any) ([][]Entry, error) {
	packed, err := pg.Column[[]byte](ctx, p.db, `
		SELECT (SELECT string_agg(int8send(id) || int8send(author), '') FROM (
			SELECT id, author FROM posts WHERE repost_of = original AND NOT deleted `+clause+`) r)
		FROM unnest($1::bigint[]) original`, ids.Ints(originals), arg)
	if err != nil {
		return nil, fmt.Errorf("list reposts: %w", err)
	}
	lists := make([][]Entry, len(packed))
	for i, pairs := range packed {
		for pair := range slices.Chunk(pairs, entrySize) {
			lists[i] = append(lists[i], Entry{ID: ids.At[ids.Post](pair, 0), Author: ids.At[ids.User](pair, 1)})
		}
	}
	return lists, nil
}
