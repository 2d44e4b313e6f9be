package timeline

import (
	"context"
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
func (s *Store) Begin(ctx context.Context, feed ids.Feed) (Token, error) {
	token, err := beginScript.Run(ctx, s.scripts, []string{entriesKey(feed)}, rand.Uint32()).Text()
	if err != nil {
		return Token{}, fmt.Errorf("begin timeline: %w", err)
	}
	return Token([]byte(token)), nil
}

// fillScript puts built ids ahead of those pushed since Begin.
//
//	KEYS    the entries, the view
//	ARGV[3] the entries' header as Begin left it; if it has changed, nothing is written
//	ARGV[4] the built entries
//	ARGV[5] the view
//	ARGV[6] milliseconds to live
var fillScript = redis.NewScript(trimFunctions + `
local entries = redis.call('GET', KEYS[1])
if not entries or string.sub(entries, 1, 16) ~= ARGV[3] then return 0 end
entries = ARGV[4] .. string.sub(entries, 17)
redis.call('SET', KEYS[1], entries, 'PX', ARGV[6])
if #entries > half then compact(KEYS[1], #entries) end
redis.call('SET', KEYS[2], ARGV[5], 'PX', ARGV[6])
return 1
`)

// ErrOvertaken is Fill's refusal of entries that have been evicted, trimmed or begun again since
// Begin, for pushes may be missing from them.
var ErrOvertaken = errors.New("the timeline changed while it was being built")

// Fill completes the timeline begun with token.
func (s *Store) Fill(ctx context.Context, feed ids.Feed, token Token, built *Timeline) error {
	args := append(s.trimArgs(), ids.Pack(token[:], ids.Post(0)), append(ids.Pack(token[:], built.Entries.Floor), built.Entries.Packed...),
		built.encodeView(token), s.opts.Lifetime.Milliseconds())
	filled, err := fillScript.Run(ctx, s.scripts, []string{entriesKey(feed), viewKey(feed)}, args...).Bool()
	if err == nil && !filled {
		err = ErrOvertaken
	}
	if err != nil {
		return fmt.Errorf("fill timeline: %w", err)
	}
	return nil
}
