package feed

import (
	"context"
	"slices"
	"sort"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store/cache"
	"github.com/fanline/fanline/internal/store/timeline"
)

// cachedIDs is the candidates that a reading has without asking Postgres. Each source has its posts
// either in a recent set, or else among the entries and those in flight, as far down as that list's floor.
type cachedIDs struct {
	entries  timeline.Entries
	inFlight []ids.Post
	merged   []ids.User // the sources whose entries do not count
	recents  []cache.Recent
}

// noCachedIDs sends a reading to Postgres for every candidate.
var noCachedIDs = cachedIDs{entries: timeline.Entries{Floor: ids.MaxPost}}

// Lacking returns the sources whose posts the reading's timeline may lack even with nothing pending.
func (r *Reading) Lacking() []ids.User {
	lacking, _ := r.lacking()
	return lacking
}

// lacking also counts those that it lacks for a reason in the past, which a patch would mend.
func (r *Reading) lacking() (sources []ids.User, past int) {
	t, view := r.Timeline, r.View
	if t == nil {
		return view.Sources, 0
	}
	pulled, gapped := r.Snapshot.Gaps(t.Stamp, view.Sources)
	sources = ids.Union(pulled, gapped)
	if view.Version <= t.Stamp.Version {
		return ids.Union(sources, t.Merged), len(gapped)
	}
	neverHeld := ids.Without(view.Sources, ids.Without(t.Sources, t.Merged))
	return ids.Union(ids.Union(sources, neverHeld), ids.Union(view.Unpushed, view.Added)), len(gapped)
}

// mostPastGaps is how many sources a timeline may lack for past reasons before it is patched. Merging
// a few costs less than a patch for each of their followers.
const mostPastGaps = 8

// useCaches takes candidates from the timeline, if there is one, and merges in all that it may lack.
// Whether an author is pulled, newly followed, imported or just not yet delivered is all the same here.
func (r *Reading) useCaches(ctx context.Context) error {
	if !r.cacheable || r.usesCaches {
		return nil
	}
	r.usesCaches = true
	r.service.deps.OnRead(r.Snapshot.Reader.ID)
	lacking, past := r.lacking()
	pending := r.Snapshot.Pending(r.View.Sources)
	if pending.Unknown {
		lacking = r.View.Sources
	}
	if err := r.merge(ctx, lacking); err != nil {
		return err
	}
	if r.Timeline != nil {
		r.cached.entries, r.cached.inFlight = r.Timeline.Entries, pending.InFlight
		unmerged := slices.DeleteFunc(pending.Lagging, func(lagging cache.Recent) bool { return ids.Has(lacking, lagging.Author) })
		r.cached.recents = append(unmerged, r.cached.recents...) // in a backlog, unmerged is the long one
	}
	if past > mostPastGaps {
		r.service.refillLater(r)
	}
	return nil
}

// merge takes candidates from the authors' recent sets alone.
func (r *Reading) merge(ctx context.Context, authors []ids.User) error {
	recents, err := r.Snapshot.Contents.RecentSets(ctx, authors, r.service.gate)
	r.cached = cachedIDs{merged: authors, recents: recents}
	return err
}

// candidates returns the newest n in (after, before), newest first, or all that there are. It asks
// Postgres only for the sources whose cached ids stop short of the last of them.
func (r *Reading) candidates(ctx context.Context, after, before ids.Post, n int) ([]ids.Post, error) {
	before = min(before, ids.Post(r.Snapshot.Position.Newest())+1)
	found, last := r.cached.reach(after, before, n)
	// A lagging author's set is shallow, and so is one that was loaded among many. These few are loaded
	// deeper, which serves later reads too.
	if shallow := r.cached.shortRecents(last); len(shallow) > 0 {
		deeper, err := r.Snapshot.Contents.RecentSets(ctx, shallow, r.service.gate)
		if err != nil {
			return nil, err
		}
		r.cached.recents = append(slices.DeleteFunc(r.cached.recents, func(recent cache.Recent) bool { return recent.Floor > last }), deeper...)
		found, last = r.cached.reach(after, before, n)
	}
	short, floor := r.cached.shortOf(last, r.View.Sources)
	deeper, err := r.fromPostgres(ctx, short, last, min(before-1, floor)+1, n)
	if len(deeper) == 0 {
		return found, err
	}
	found = append(found, deeper...)
	slices.Sort(found)
	found = slices.Compact(found)
	slices.Reverse(found)
	return found[:min(n, len(found))], nil
}

// reach is newest, and also returns the id above which no list may lack any for that to be right.
func (c *cachedIDs) reach(after, before ids.Post, n int) (found []ids.Post, last ids.Post) {
	if found = c.newest(after, before, n); len(found) == n {
		return found, found[n-1]
	}
	return found, after
}

// shortRecents returns the authors whose recent set has its floor above id.
func (c *cachedIDs) shortRecents(id ids.Post) (authors []ids.User) {
	for _, recent := range c.recents {
		if recent.Floor > id {
			authors = append(authors, recent.Author)
		}
	}
	return authors
}

// shortOf returns the sources whose floor is above id, and the highest floor.
func (c *cachedIDs) shortOf(id ids.Post, sources []ids.User) (short []ids.User, floor ids.Post) {
	short, floor = c.shortRecents(id), c.entries.Floor
	if floor > id {
		short = ids.Union(ids.SetOf(short), ids.Without(sources, c.merged))
	}
	for _, recent := range c.recents {
		floor = max(floor, recent.Floor)
	}
	return short, floor
}

func (r *Reading) fromPostgres(ctx context.Context, authors []ids.User, after, before ids.Post, n int) (found []ids.Post, err error) {
	if len(authors) == 0 || after+1 >= before {
		return nil, nil
	}
	err = r.service.gate(ctx, func() error {
		found, err = r.service.deps.Posts.On(r.Snapshot.Source()).Newest(ctx, authors, after, before, n)
		return err
	})
	return found, err
}

// newest returns the n highest distinct ids in (after, before), highest first. Read from their
// ends the lists are nearly sorted, so almost every id is either appended or passed over.
func (c *cachedIDs) newest(after, before ids.Post, n int) []ids.Post {
	top := make([]ids.Post, 0, min(n+1, 64))
	keep := func(id ids.Post) {
		if len(top) == 0 || id < top[len(top)-1] {
			top = append(top, id)
		} else if at := sort.Search(len(top), func(i int) bool { return top[i] <= id }); top[at] != id {
			top = slices.Insert(top, at, id)
		}
		if len(top) >= n {
			top, after = top[:n], top[n-1]
		}
	}
	for _, id := range slices.Backward(c.inFlight) {
		if id > after && id < before {
			keep(id)
		}
	}
	packed := c.entries.Packed
	for i := len(packed)/8 - 1; i >= 0; i-- {
		if id := ids.At[ids.Post](packed, i); id > after && id < before {
			keep(id)
		}
	}
	for _, recent := range c.recents {
		for i := len(recent.IDs) - 1; i >= 0 && recent.IDs[i] > after; i-- {
			if recent.IDs[i] < before {
				keep(recent.IDs[i])
			}
		}
	}
	return top
}
