package timeline

import (
	"bytes"

	"github.com/maypok86/otter/v2"

	"github.com/fanline/fanline/internal/platform/ids"
)

// A view is true of its version whatever becomes of Redis. So a process keeps those that it has read
// lately, and while Redis is away or empty, their readers cost Postgres no more than usual.
type views struct {
	cache *otter.Cache[ids.Feed, []byte]
}

func newViews(mostBytes int) views {
	const entryBytes = 150
	return views{otter.Must(&otter.Options[ids.Feed, []byte]{
		MaximumWeight: uint64(mostBytes),
		Weigher:       func(_ ids.Feed, view []byte) uint32 { return uint32(len(view) + entryBytes) },
	})}
}

func (v views) keep(feed ids.Feed, view []byte) {
	if kept, _ := v.cache.GetIfPresent(feed); !bytes.Equal(kept, view) {
		v.cache.Set(feed, view)
	}
}

// LastView returns the timeline that Get last found for a feed, but with no entries, or nil.
func (s *Store) LastView(feed ids.Feed) *Timeline {
	view, _ := s.views.cache.GetIfPresent(feed)
	return decodeView(view)
}
