package recipe

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
)

// home appends to out, separated by commas, the JSON of the reader's newest
// posts with ids below before. It returns their ids too.
func (r *Recipe) home(ctx context.Context, out []byte, reader int32, before int64, limit int) ([]byte, []int64, error) {
	switch r.cfg.Kind {
	case Zset:
		return r.zsetHome(ctx, out, reader, before, limit)
	case List:
		return r.listHome(ctx, out, reader, before, limit)
	default:
		return r.queryPosts(ctx, out, pullPage, reader, before, limit)
	}
}

func (r *Recipe) zsetHome(ctx context.Context, out []byte, reader int32, before int64, limit int) ([]byte, []int64, error) {
	ids, err := parseIDs(r.redis.ZRangeArgs(ctx, redis.ZRangeArgs{
		Key: TimelineKey(reader), Start: "(" + strconv.FormatInt(before, 10), Stop: "-inf",
		ByScore: true, Rev: true, Count: int64(limit),
	}))
	if err != nil || len(ids) == 0 {
		return out, nil, err
	}
	args := append(make([]any, 0, 1+len(ids)), "MGET")
	for _, id := range ids {
		args = append(args, postKey(id))
	}
	posts := redis.NewStringSliceCmd(ctx, args...)
	if err := r.redis.Process(ctx, posts); err != nil {
		return nil, nil, fmt.Errorf("read the post cache: %w", err)
	}
	for _, post := range posts.Val() {
		out = append(append(out, post...), ',')
	}
	return out[:len(out)-1], ids, nil
}

const postsByID = `select id, author, body, created_at from posts where id = any($1) order by id desc`

func (r *Recipe) listHome(ctx context.Context, out []byte, reader int32, before int64, limit int) ([]byte, []int64, error) {
	ids, err := parseIDs(r.redis.LRange(ctx, TimelineKey(reader), 0, -1))
	if err != nil {
		return nil, nil, err
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	end, _ := slices.BinarySearch(ids, before)
	return r.queryPosts(ctx, out, postsByID, ids[max(0, end-limit):end])
}

// pullPage takes each followee's newest post and expands only the newest few
// authors, down to the oldest of those posts.
const pullPage = `
	with heads as (
		select f.author, head.id from follows f, lateral (
			select id from posts where author = f.author and id < $2 order by id desc limit 1) head
		where f.follower = $1 order by head.id desc limit $3
	), page as (
		select recent.id from heads, lateral (
			select id from posts
			where author = heads.author and id <= heads.id
				and id >= (select case when count(*) = $3 then min(id) else 0 end from heads)
			order by id desc limit $3) recent
		order by recent.id desc limit $3
	)
	select id, author, body, created_at from posts where id = any(array(table page)) order by id desc`

func (r *Recipe) queryPosts(ctx context.Context, out []byte, query string, args ...any) ([]byte, []int64, error) {
	rows, _ := r.db.Query(ctx, query, args...) // ForEachRow reports the error
	var (
		post  Post
		posts []Post
		ids   []int64
	)
	if _, err := pgx.ForEachRow(rows, []any{&post.ID, &post.Author, &post.Body, &post.CreatedAt}, func() error {
		posts, ids = append(posts, post), append(ids, post.ID)
		return nil
	}); err != nil || len(posts) == 0 {
		return out, nil, err
	}
	array, err := json.Marshal(posts)
	if err != nil {
		return nil, nil, err
	}
	return append(out, array[1:len(array)-1]...), ids, nil
}

func parseIDs(cmd *redis.StringSliceCmd) ([]int64, error) {
	members, err := cmd.Result()
	if err != nil {
		return nil, fmt.Errorf("read the timeline: %w", err)
	}
	ids := make([]int64, len(members))
	for i, member := range members {
		if ids[i], err = strconv.ParseInt(member, 10, 64); err != nil {
			return nil, err
		}
	}
	return ids, nil
}
