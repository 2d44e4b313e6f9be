package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/fanline/fanline/internal/ids"
)

// openScript replaces a log with an empty one and returns its token. Redis's clock is part of the
// token, so a copy of this call that arrives late makes the timeline cold rather than empty.
//
//	KEYS[1] the log
//	ARGV[1] a random number
var openScript = redis.NewScript(`
local now = redis.call('TIME')
local token = struct.pack('>I4I4', ARGV[1], (now[1] * 1000000 + now[2]) % 4294967296)
redis.call('SET', KEYS[1], token .. struct.pack('>I4I4', 0, 0), 'EX', 60)
return token
`)

// Open starts an empty log for the reader, which collects pushes from now on. Whatever a query
// made after this misses is therefore in the log by the time it is delivered.
func (t *Timelines) Open(ctx context.Context, reader ids.User) (Token, error) {
	token, err := openScript.Run(ctx, t.scripts, []string{logKey(reader)}, rand.Uint32()).Text()
	if err != nil {
		return Token{}, fmt.Errorf("open timeline: %w", err)
	}
	return Token([]byte(token)), nil
}

// fillScript puts built ids ahead of those pushed since the log was opened.
//
//	KEYS    the log, the view
//	ARGV[3] the log's header as opened; if it has changed, nothing is written
//	ARGV[4] the built log
//	ARGV[5] the view
//	ARGV[6] milliseconds to live
var fillScript = redis.NewScript(logFunctions + `
local log = redis.call('GET', KEYS[1])
if not log or string.sub(log, 1, 16) ~= ARGV[3] then return 0 end
log = ARGV[4] .. string.sub(log, 17)
redis.call('SET', KEYS[1], log, 'PX', ARGV[6])
if #log > half then compact(KEYS[1], #log) end
redis.call('SET', KEYS[2], ARGV[5], 'PX', ARGV[6])
return 1
`)

// ErrOvertaken is Fill's refusal of a log that has been evicted, trimmed or opened again since its
// opening, for pushes may be missing from it.
var ErrOvertaken = errors.New("the log changed while it was being built")

// Fill completes the timeline opened with token.
func (t *Timelines) Fill(ctx context.Context, reader ids.User, token Token, built *Timeline) error {
	// The sweep drops the timelines of readers who lapse. Expiry is for those that it misses.
	life := t.cfg.InactiveAfter + time.Minute
	args := append(t.logArgs(), ids.Pack(token[:], ids.Post(0)), append(ids.Pack(token[:], built.Log.Floor), built.Log.Packed...),
		built.encodeView(token), life.Milliseconds())
	filled, err := fillScript.Run(ctx, t.scripts, []string{logKey(reader), viewKey(reader)}, args...).Bool()
	if err == nil && !filled {
		err = ErrOvertaken
	}
	if err != nil {
		return fmt.Errorf("fill timeline: %w", err)
	}
	return nil
}
