package store

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/fanline/fanline/internal/ids"
)

// Push is posts, packed, for one reader's log.
type Push struct {
	Reader ids.User
	Posts  []byte
}

// pushScript appends to logs. One that did not exist is not left behind, and one that cannot take
// the append, as when Redis is full, is dropped: a cold timeline is right and a short one is not.
//
//	KEYS     the logs
//	ARGV[3…] pairs of packed ids and how many of the next keys get them
var pushScript = redis.NewScript(logFunctions + `
local call, pcall, KEYS, first = redis.call, redis.pcall, KEYS, 1
for arg = 3, #ARGV, 2 do
	local posts, last = ARGV[arg], first + ARGV[arg + 1] - 1
	local added = #posts
	for k = first, last do
		local key = KEYS[k]
		local size = pcall('APPEND', key, posts)
		if size == added or type(size) ~= 'number' then
			call('DEL', key)
		elseif size > limit or (size > half and size - added <= half) then
			write(key, trimmed(call('GET', key)))
		end
	end
	first = last + 1
end
return 0
`)

// Redis serves no read while a script runs, so each call gets about a millisecond's work. That is
// counted in bytes appended, which cause trims, plus a fixed amount for each log.
const workPerCall, workPerLog = 64_000, 64

// Push appends to the timelines that exist. Repeats and order do not matter.
func (t *Timelines) Push(ctx context.Context, pushes []Push) error {
	_, cluster := t.redis.(*redis.ClusterClient)
	if cluster { // a call may reach only one slot
		slices.SortStableFunc(pushes, func(a, b Push) int { return cmp.Compare(bucket(a.Reader), bucket(b.Reader)) })
	}
	pipe := t.redis.Pipeline()
	for len(pushes) > 0 {
		keys, args := make([]string, 0, min(len(pushes), workPerCall/workPerLog)), t.logArgs()
		run, work := 0, 0
		for i, push := range pushes {
			keys, run, work = append(keys, logKey(push.Reader)), run+1, work+workPerLog+2*len(push.Posts)
			last := i+1 == len(pushes) || work >= workPerCall || cluster && bucket(pushes[i+1].Reader) != bucket(push.Reader)
			if last || !bytes.Equal(pushes[i+1].Posts, push.Posts) {
				args, run = append(args, push.Posts, run), 0
			}
			if last {
				break
			}
		}
		pushes = pushes[len(keys):]
		pushScript.Eval(ctx, pipe, keys, args...) // by source, as a pipeline cannot recover from NOSCRIPT
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("push to timelines: %w", err)
	}
	return nil
}
