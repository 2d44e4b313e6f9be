package timeline

import (
	"context"
	"errors"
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
//
// A backup can also be loaded into a server that goes on running. That shows only as a watermark
// older than one that was written, so each read of a timeline and each new watermark looks for that.
type Watermark struct {
	Moment  pg.Moment     // at which Postgres said so
	Through ids.Arrival   // every post up to here, except...
	Authors []ids.User    // ...those of each of these authors...
	After   []ids.Arrival // ...that arrived after this
}

// The tick comes first, so that it can be read alone.
func (w Watermark) encode() []byte {
	packed := ids.Pack(nil, w.Moment.Tick, w.Moment.Epoch, int64(w.Through))
	return ids.Pack(ids.Pack(packed, w.Authors...), w.After...)
}

func decodeWatermark(packed []byte) (w Watermark, valid bool) {
	const header = 24
	if len(packed) < header || (len(packed)-header)%16 != 0 {
		return w, false
	}
	lagging := packed[header:]
	return Watermark{
		Moment:  pg.Moment{Tick: ids.At[int64](packed, 0), Epoch: ids.At[int64](packed, 1)},
		Through: ids.At[ids.Arrival](packed, 2),
		Authors: ids.Unpack[ids.User](lagging[:len(lagging)/2]),
		After:   ids.Unpack[ids.Arrival](lagging[len(lagging)/2:]),
	}, true
}

// watermarkScript writes a watermark, but only on a server that got the appends. The server checks
// that itself, since it may have been replaced since the caller last looked.
//
//	KEYS     buckets' watermarks
//	ARGV[1]  the run id and replication id of each server that got the appends
//	ARGV[2]  the watermark
//	ARGV[3]  the tick of one that was written before
//	returns  nil on another server, or else the places, from 0, of the keys that have gone back, which it leaves
var watermarkScript = redis.NewScript(`
local info = redis.call('INFO', 'server', 'replication')
local server = string.match(info, 'run_id:(%S+)') .. string.match(info, 'master_replid:(%S+)')
if not string.find(ARGV[1], server, 1, true) then return false end
local newTick, newEpoch = struct.unpack('>i8c8', ARGV[2])
local wentBack = {}
for place, key in ipairs(KEYS) do
	local stored, tick, epoch = redis.pcall('GETRANGE', key, 0, 15), 0, ''
	if type(stored) == 'string' and #stored == 16 then tick, epoch = struct.unpack('>i8c8', stored) end
	if tick < tonumber(ARGV[3]) then
		table.insert(wentBack, place - 1)
	elseif tick < newTick or epoch ~= newEpoch then
		redis.call('SET', key, ARGV[2])
	end
end
return wentBack
`)

// ErrOtherPrimaries is SetWatermark's refusal of primaries that it was not given the identity of.
var ErrOtherPrimaries = errors.New("the primaries have changed")

// SetWatermark writes w to every bucket, except those that have gone back to before the tick of an
// earlier watermark, which it returns.
func (s *Store) SetWatermark(ctx context.Context, identity int64, w Watermark, earlier int64) (wentBack []int, err error) {
	seen := s.observed()
	if seen.err != nil || seen.identity != identity {
		return nil, ErrOtherPrimaries
	}
	var servers string
	for _, server := range seen.primaries.Servers {
		servers += server.RunID + server.ReplicationID + " "
	}
	keysPerCall := Buckets
	if s.clustered() {
		keysPerCall = 1
	}
	pipe := s.redis.Pipeline()
	var calls []*redis.Cmd
	for some := range slices.Chunk(watermarkKeys[:], keysPerCall) {
		calls = append(calls, watermarkScript.Eval(ctx, pipe, some, servers, w.encode(), earlier))
	}
	_, _ = pipe.Exec(ctx) // each call has its own error
	for i, call := range calls {
		places, err := call.Int64Slice()
		if errors.Is(err, redis.Nil) {
			return nil, ErrOtherPrimaries
		}
		if err != nil {
			return nil, fmt.Errorf("write the watermark: %w", err)
		}
		for _, place := range places {
			wentBack = append(wentBack, i*keysPerCall+int(place))
		}
	}
	return wentBack, nil
}

// expectation is the tick of a watermark that was written to every bucket of some primaries.
type expectation struct{ identity, marked int64 }

// Expect has Get refuse a bucket whose watermark is older than marked, while the primaries have that identity.
func (s *Store) Expect(identity, marked int64) { s.expected.Store(&expectation{identity, marked}) }

// ErrWentBack is Get's refusal of a bucket that was emptied or restored, until a checkpoint has made it cold.
var ErrWentBack = errors.New("the server has been emptied, or has gone back in time")

// wentBack judges the first bytes of a bucket's watermark.
func (s *Store) wentBack(packedTick []byte) bool {
	expected := s.expected.Load()
	if expected == nil || expected.marked == 0 || expected.identity != s.Identity() {
		return false
	}
	return len(packedTick) < 8 || ids.At[int64](packedTick, 0) < expected.marked
}

// AnyWatermark returns one bucket's, which is zero if it has none.
func (s *Store) AnyWatermark(ctx context.Context) (Watermark, error) {
	packed, err := s.redis.Get(ctx, watermarkKeys[0]).Bytes()
	if failed(err) {
		return Watermark{}, fmt.Errorf("read a watermark: %w", err)
	}
	w, _ := decodeWatermark(packed)
	return w, nil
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
		replies[bucket] = pipe.Get(ctx, watermarkKeys[bucket])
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
