package timeline

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/redis/go-redis/v9"

	"github.com/fanline/fanline/internal/platform/ids"
)

// beginScript replaces a timeline's entries with none and returns their token. Redis's clock is part of the
// token, so a copy of this call that arrives late makes the timeline cold rather than empty.
//
//	KEYS[1] the entries
//	ARGV[1] a random number
var beginScript = redis.NewScript(`
local now = redis.call('TIME')
local token = struct.pack('>I4I4', ARGV[1], (now[1] * 1000000 + now[2]) % 4294967296)
redis.call('SET', KEYS[1], token .. struct.pack('>I4I4', 0, 0), 'EX', 60)
return token
`)

// Begin starts a build with empty entries, which collect pushes from now on. Whatever a query
// made after this misses is therefore among them by the time it is delivered.
func (s *Store) Begin(ctx context.Context, feed ids.Feed) (Entries, error) {
	opened, err := beginScript.Run(ctx, s.scripts, []string{entriesKey(feed)}, rand.Uint32()).Text()
	if err != nil {
		return Entries{}, fmt.Errorf("begin timeline: %w", err)
	}
	return Entries{token: token([]byte(opened))}, nil
}

// fillScript replaces the start of a timeline's entries, and keeps those that were pushed behind it.
//
//	KEYS    the entries, the view
//	ARGV[3] the start to replace; if the entries no longer have it, nothing is written
//	ARGV[4] what takes its place
//	ARGV[5] the view
//	ARGV[6] milliseconds to live
var fillScript = redis.NewScript(trimFunctions + `
local entries = redis.call('GET', KEYS[1])
if not entries or string.sub(entries, 1, #ARGV[3]) ~= ARGV[3] then return 0 end
entries = ARGV[4] .. string.sub(entries, #ARGV[3] + 1)
redis.call('SET', KEYS[1], entries, 'PX', ARGV[6])
if #entries > half then compact(KEYS[1], #entries) end
redis.call('SET', KEYS[2], ARGV[5], 'PX', ARGV[6])
return 1
`)

// ErrOvertaken is Fill's refusal of entries that have meanwhile been evicted, trimmed, filled or
// begun again, for pushes may be missing from them.
var ErrOvertaken = errors.New("the timeline changed while it was being built")

// Fill stores a timeline in the place of old, which came from Begin or Get. Whatever has been
// pushed since then is kept.
func (s *Store) Fill(ctx context.Context, feed ids.Feed, old Entries, built Timeline) error {
	binary.BigEndian.PutUint64(built.Entries.token[:], rand.Uint64())
	args := append(s.trimArgs(), old.encode(), built.Entries.encode(), built.encodeView(), s.opts.Lifetime.Milliseconds())
	filled, err := fillScript.Run(ctx, s.scripts, []string{entriesKey(feed), viewKey(feed)}, args...).Bool()
	if err == nil && !filled {
		err = ErrOvertaken
	}
	if err != nil {
		return fmt.Errorf("fill timeline: %w", err)
	}
	return nil
}
