package timeline

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/platform/ids"
)

// Push is posts, packed, for one feed.
type Push struct {
	Feed  ids.Feed
	Posts []byte
}

// pushScript appends to timelines. One that did not exist is not left behind, and one that cannot take
// the append, as when Redis is full, is dropped: a cold timeline is right and a short one is not.
//
//	KEYS     the timelines' entries
//	ARGV[3…] pairs of packed ids and how many of the next keys get them
//	returns  how many timelines were dropped for refusing
var pushScript = redis.NewScript(trimFunctions + `
local call, pcall, KEYS, first, refused = redis.call, redis.pcall, KEYS, 1, 0
for arg = 3, #ARGV, 2 do
	local posts, last = ARGV[arg], first + ARGV[arg + 1] - 1
	local added = #posts
	for k = first, last do
		local key = KEYS[k]
		local size = pcall('APPEND', key, posts)
		if type(size) ~= 'number' then
			refused = refused + call('DEL', key)
		elseif size == added then
			call('DEL', key)
		elseif size > limit or (size > half and size - added <= half) then
			compact(key, size)
		end
	end
	first = last + 1
end
return refused
`)

// Redis serves nobody else while it runs a trip's scripts, so each trip gets about half a
// millisecond's work: the bytes appended, which cause trims, plus a fixed amount for each timeline.
const workPerTrip, workPerTimeline = 16_000, 32

// Push appends to the timelines that exist. Repeats and order do not matter.
func (s *Store) Push(ctx context.Context, pushes []Push) error {
	slot := func(Push) int { return 0 }
	if s.clustered() {
		slot = func(p Push) int { return Bucket(p.Feed) }
		slices.SortFunc(pushes, func(a, b Push) int { return cmp.Compare(slot(a), slot(b)) })
	}
	trips, ctx := errgroup.WithContext(ctx)
	trips.SetLimit(2) // one is prepared while the other runs
	start, work := 0, 0
	for i, push := range pushes {
		if work += workPerTimeline + len(push.Posts); work >= workPerTrip || i == len(pushes)-1 {
			trip := pushes[start : i+1]
			trips.Go(func() error { return s.pushTrip(ctx, trip, slot) })
			start, work = i+1, 0
		}
	}
	if err := trips.Wait(); err != nil {
		return fmt.Errorf("push to timelines: %w", err)
	}
	return nil
}

// pushTrip makes one script call for each slot, which is as far as a call may reach.
func (s *Store) pushTrip(ctx context.Context, pushes []Push, slot func(Push) int) error {
	pipe := s.redis.Pipeline()
	var calls []*redis.Cmd
	keys, args, run := make([]string, 0, len(pushes)), s.trimArgs(), 0
	for i, push := range pushes {
		keys, run = append(keys, entriesKey(push.Feed)), run+1
		last := i+1 == len(pushes) || slot(pushes[i+1]) != slot(push)
		if last || !bytes.Equal(pushes[i+1].Posts, push.Posts) {
			args, run = append(args, push.Posts, run), 0
		}
		if last {
			calls = append(calls, pushScript.Eval(ctx, pipe, keys, args...)) // by source, as a pipeline cannot recover from NOSCRIPT
			keys, args = keys[len(keys):], s.trimArgs()
		}
	}
	_, err := pipe.Exec(ctx)
	for _, call := range calls {
		refused, _ := call.Int() // 0 if the call failed
		s.metrics.RefusedAppends.Add(float64(refused))
	}
	return err
}
