package main

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/fanline/fanline/bench/recipe"
)

// bareLoop is what one append per follower costs at the least: 8 bytes onto a
// string, a script call per chunk, with no HTTP, queue, Postgres or trimming.
// It runs in this process.
type bareLoop struct {
	redis *redis.Client
	calls map[user][][]any // each author's script calls, lacking only the post's id

	mu     sync.Mutex
	bodies []string // by id, counted from recipe.FirstID
}

// appendAll appends ARGV[1] to every key.
const appendAll = `local call, id = redis.call, ARGV[1] for i = 1, #KEYS do call('APPEND', KEYS[i], id) end return 0`

func (b *bareLoop) start(ctx context.Context, h *host, o options, w *world) error {
	b.redis, b.calls = h.redis, map[user][][]any{}
	script, err := b.redis.ScriptLoad(ctx, appendAll).Result()
	if err != nil {
		return err
	}
	for author, audience := range w.audience {
		for chunk := range slices.Chunk(slices.Sorted(slices.Values(audience)), recipe.ChunkSize) {
			call := []any{"EVALSHA", script, len(chunk)}
			for _, reader := range chunk {
				call = append(call, recipe.TimelineKey(reader))
			}
			b.calls[author] = append(b.calls[author], slices.Clip(call))
		}
	}
	data := w.recipeData(o.cap)
	for _, post := range data.Posts {
		b.bodies = append(b.bodies, post.Body)
	}
	return recipe.EachTimeline(ctx, b.redis, data, func(pipe redis.Pipeliner, key string, ids []int64) {
		pipe.Set(ctx, key, pack(ids...), 0)
	})
}

func pack(ids ...int64) (packed []byte) {
	for _, id := range ids {
		packed = binary.BigEndian.AppendUint64(packed, uint64(id))
	}
	return packed
}

func (b *bareLoop) post(author user, body string) (int64, error) {
	b.mu.Lock()
	id := recipe.FirstID + int64(len(b.bodies))
	b.bodies = append(b.bodies, body)
	b.mu.Unlock()
	calls := b.calls[author]
	return id, parallel(len(calls), 2, func(i int) error {
		return b.redis.Do(context.Background(), append(calls[i], pack(id))...).Err()
	})
}

func (b *bareLoop) drained() (bool, error) { return true, nil }

// home is only there for the feed check. Its cursor counts the posts to skip.
func (b *bareLoop) home(reader user, limit int, cursor string, into *page) error {
	packed, err := b.redis.Get(context.Background(), recipe.TimelineKey(reader)).Bytes()
	if into == nil || errors.Is(err, redis.Nil) {
		return nil
	}
	var ids []uint64
	for id := range slices.Chunk(packed, 8) {
		ids = append(ids, binary.BigEndian.Uint64(id))
	}
	slices.Sort(ids)
	slices.Reverse(ids)
	skip, _ := strconv.Atoi(cursor) // none is 0
	end := min(skip+limit, len(ids))
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range ids[min(skip, end):end] {
		into.Items = append(into.Items, item{Body: b.bodies[id-recipe.FirstID]})
	}
	into.NextCursor = strconv.Itoa(end)
	return err
}
