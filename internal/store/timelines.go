package store

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/fanline/fanline/internal/batch"
	"github.com/fanline/fanline/internal/config"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/metrics"
	"github.com/fanline/fanline/internal/redisconn"
	"github.com/fanline/fanline/internal/wake"
)

// Timelines keeps readers' timelines in Redis, where any of them may vanish at any time.
type Timelines struct {
	redis   redis.UniversalClient
	scripts redis.Scripter
	db      *pgxpool.Pool
	cfg     config.Config
	metrics *metrics.Set
	gets    batch.Batcher[ids.User, stored]
	watch   watch
}

// OpenTimelines makes the Redis client. Nothing in it is trusted until Observe has run.
func OpenTimelines(ctx context.Context, db *pgxpool.Pool, cfg config.Config, m *metrics.Set) (t *Timelines, err error) {
	t = &Timelines{db: db, cfg: cfg, metrics: m}
	t.watch.doubts = wake.New()
	t.gets = batch.Batcher[ids.User, stored]{Run: t.get, Timeout: time.Second, Max: 64}
	if t.redis, err = redisconn.Open(ctx, cfg.RedisURL, t.onConnect); err != nil {
		return nil, fmt.Errorf("FANLINE_REDIS_URL: %w", err)
	}
	t.scripts = redisconn.Share(t.redis)
	return t, nil
}

// Close releases the Redis connections.
func (t *Timelines) Close() error { return t.redis.Close() }

// stored is a timeline as Redis returns it. A missing or foreign key is empty, which decodes as cold.
type stored struct{ view, log []byte }

// Get returns a reader's timeline, or nil if they have none. The caller checks its Stamp.
func (t *Timelines) Get(ctx context.Context, reader ids.User) (*Timeline, error) {
	found, err := t.gets.Do(ctx, reader)
	if err != nil {
		return nil, fmt.Errorf("read timeline: %w", err)
	}
	return decodeTimeline(found.view, found.log), nil
}

func (t *Timelines) get(ctx context.Context, readers []ids.User) ([]stored, error) {
	replies := make([]*redis.StringCmd, 0, 2*len(readers))
	pipe := t.redis.Pipeline()
	for _, reader := range readers {
		replies = append(replies, pipe.Get(ctx, viewKey(reader)), pipe.Get(ctx, logKey(reader)))
	}
	_, _ = pipe.Exec(ctx) // its one error could be a miss that masks a failure
	found := make([]stored, len(readers))
	for i, reply := range replies {
		value, err := reply.Bytes()
		switch {
		case err != nil && !errors.Is(err, redis.Nil) && !redis.HasErrorPrefix(err, "WRONGTYPE"):
			t.doubt()
			return nil, err
		case i%2 == 0:
			found[i/2].view = value
		default:
			found[i/2].log = value
		}
	}
	return found, nil
}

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

// logFunctions is shared by the scripts that write logs.
//
//	ARGV[1] the bytes of ids that a trim keeps
//	ARGV[2] the length past which a log is trimmed
const logFunctions = `
local keep, limit = tonumber(ARGV[1]), tonumber(ARGV[2])
local half = math.max(16, math.floor(limit / 2))

-- Rewrites a log of the given size, trimmed if it is too long. Lua hashes every string it is
-- handed, so each byte passes through only once.
local function compact(key, size)
	local cut = size > limit and size - keep or 16
	local head = redis.call('GETRANGE', key, 0, cut - 1)
	local first = redis.call('GETRANGE', key, cut, cut + half - 17)
	local second = redis.call('GETRANGE', key, cut + half - 16, size)

	-- The floor rises over the earliest arrivals, which are dropped. An id is never converted to a
	-- Lua number, which would round it: its bits are read as a double, and those sort as ids do.
	local floor = 0
	for at = 9, cut, 8000 do
		local n = math.min(1000, (cut - at + 1) / 8)
		floor = math.max(floor, unpack({struct.unpack('>' .. string.rep('d', n), head, at)}, 1, n))
	end

	-- Redis doubles a string's allocation when an append overflows it. Overflowing at exactly half
	-- the limit leaves room for a full log and no more.
	redis.call('SET', key, string.sub(head, 1, 8) .. struct.pack('>d', floor), 'KEEPTTL')
	redis.call('APPEND', key, first)
	redis.call('APPEND', key, second)
end
`

// LogBytes is the length past which a log is trimmed to the cap. Trims are Redis's largest cost, and
// at the default cap this is as seldom as an 8 KB allocation allows.
func LogBytes(cfg config.Config) int { return logHeader + 8*(cfg.TimelineCap+cfg.TimelineCap/4) }

func (t *Timelines) logArgs() []any { return []any{8 * t.cfg.TimelineCap, LogBytes(t.cfg)} }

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

// Drop makes the readers' timelines cold and frees their memory.
func (t *Timelines) Drop(ctx context.Context, readers ...ids.User) error {
	pipe := t.redis.Pipeline()
	for _, reader := range readers {
		pipe.Del(ctx, logKey(reader), viewKey(reader))
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("drop timelines: %w", err)
	}
	return nil
}
