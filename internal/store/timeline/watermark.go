package timeline

import (
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// Watermark says what had been appended to a bucket's timelines before it was written there.
//
// A replica or a snapshot holds its primary's writes up to some point. So whichever watermark it
// holds is true of it, and only later posts can have been lost.
type Watermark struct {
	Moment  pg.Moment   // at which Postgres said so
	Through ids.Arrival // every post up to here, except...
	Authors []ids.User  // ...that each of these may lack theirs...
	From    []ids.Post  // ...from this one on
}

// The time comes first, since watermarkScript passes over it.
func (w Watermark) encode() []byte {
	packed := ids.Pack(nil, w.Moment.Micros, w.Moment.Epoch, int64(w.Through))
	return ids.Pack(ids.Pack(packed, w.Authors...), w.From...)
}

func decodeWatermark(packed []byte) (w Watermark, valid bool) {
	const header = 24
	if len(packed) < header || (len(packed)-header)%16 != 0 {
		return w, false
	}
	lagging := packed[header:]
	return Watermark{
		Moment:  pg.Moment{Micros: ids.At[int64](packed, 0), Epoch: ids.At[int64](packed, 1)},
		Through: ids.At[ids.Arrival](packed, 2),
		Authors: ids.Unpack[ids.User](lagging[:len(lagging)/2]),
		From:    ids.Unpack[ids.Post](lagging[len(lagging)/2:]),
	}, true
}

// watermarkScript writes a watermark, but only on a server that got the appends. The server checks
// that itself, since it may have been replaced since the caller last looked. One that differs only
// in its time is not written, so an idle Redis stays idle.
//
//	KEYS     buckets' watermarks
//	ARGV[1]  the run id and replication id of each server that got the appends
//	ARGV[2]  the watermark
var watermarkScript = redis.NewScript(`
local info = redis.call('INFO', 'server', 'replication')
local server = string.match(info, 'run_id:(%S+)') .. string.match(info, 'master_replid:(%S+)')
if not string.find(ARGV[1], server, 1, true) then return 0 end
local content = string.sub(ARGV[2], 9)
for _, key in ipairs(KEYS) do
	if redis.pcall('GETRANGE', key, 8, -1) ~= content then redis.call('SET', key, ARGV[2]) end
end
return 1
`)

// SetWatermark writes w to every bucket that is still on the primaries with the given identity.
func (s *Store) SetWatermark(ctx context.Context, identity int64, w Watermark) error {
	seen := s.observed()
	if seen.err != nil || seen.identity != identity {
		return nil
	}
	var servers string
	for _, server := range seen.primaries.Servers {
		servers += server.RunID + server.ReplicationID + " "
	}
	keys := make([]string, Buckets)
	for bucket := range keys {
		keys[bucket] = watermarkKey(bucket)
	}
	keysPerCall := Buckets
	if s.clustered() {
		keysPerCall = 1
	}
	pipe := s.redis.Pipeline()
	for some := range slices.Chunk(keys, keysPerCall) {
		watermarkScript.Eval(ctx, pipe, some, servers, w.encode())
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("write the watermark: %w", err)
	}
	return nil
}

// Marked is a watermark and the buckets that hold it.
type Marked struct {
	Watermark
	Buckets []int
}

// Watermarks returns those that Redis holds. A bucket that has none is in no result.
func (s *Store) Watermarks(ctx context.Context) ([]Marked, error) {
	pipe := s.redis.Pipeline()
	replies := make([]*redis.StringCmd, Buckets)
	for bucket := range replies {
		replies[bucket] = pipe.Get(ctx, watermarkKey(bucket))
	}
	_, _ = pipe.Exec(ctx) // its one error could be a miss that masks a failure
	holders := map[string][]int{}
	for bucket, reply := range replies {
		if err := reply.Err(); failed(err) {
			return nil, fmt.Errorf("read the watermarks: %w", err)
		}
		holders[reply.Val()] = append(holders[reply.Val()], bucket)
	}
	var found []Marked
	for packed, buckets := range holders {
		if w, valid := decodeWatermark([]byte(packed)); valid {
			found = append(found, Marked{w, buckets})
		}
	}
	return found, nil
}
