package recipe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// ServeAPI answers, until the process ends, the few routes of Fanline's API
// that the benchmark calls.
func (r *Recipe) ServeAPI(addr string) error {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/posts", route(r.createPost))
	mux.Handle("GET /v1/users/{user}/home", route(r.readHome))
	mux.Handle("GET /v1/status", route(r.status))
	server := http.Server{Addr: addr, Handler: mux, ReadHeaderTimeout: time.Minute}
	return server.ListenAndServe()
}

// route answers with a JSON document.
type route func(context.Context, *http.Request) ([]byte, error)

func (handle route) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	// The drivers are cheaper under a context that cannot be cancelled.
	body, err := handle(context.WithoutCancel(req.Context()), req)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body)
}

const insertPost = `
	insert into posts (author, body) values ($1, $2)
	returning id, created_at, coalesce((select followers from users where id = $1), 0)`

func (r *Recipe) createPost(ctx context.Context, req *http.Request) ([]byte, error) {
	var (
		post      Post
		followers int
	)
	if err := json.NewDecoder(req.Body).Decode(&post); err != nil {
		return nil, err
	}
	if err := r.db.QueryRow(ctx, insertPost, post.Author, post.Body).Scan(&post.ID, &post.CreatedAt, &followers); err != nil {
		return nil, fmt.Errorf("insert the post: %w", err)
	}
	if r.cfg.Kind == Zset {
		if err := r.cachePosts(ctx, post); err != nil {
			return nil, fmt.Errorf("cache the post: %w", err)
		}
	}
	if r.cfg.Kind != Pull {
		queue := smallQueue
		if followers > r.cfg.LargeAbove {
			queue = largeQueue
		}
		if err := r.enqueue(ctx, job{Post: post.ID, Author: post.Author, Queue: queue}); err != nil {
			return nil, err
		}
	}
	return json.Marshal(post)
}

func (r *Recipe) readHome(ctx context.Context, req *http.Request) ([]byte, error) {
	query := req.URL.Query()
	reader, readerErr := strconv.ParseInt(req.PathValue("user"), 10, 32)
	limit, limitErr := strconv.ParseUint(query.Get("limit"), 10, 8)
	before, cursorErr := strconv.ParseInt(cmp.Or(query.Get("cursor"), strconv.Itoa(math.MaxInt64)), 10, 64)
	if err := errors.Join(readerErr, limitErr, cursorErr); err != nil {
		return nil, err
	}
	const bytesPerPost = 256
	out := append(make([]byte, 0, limit*bytesPerPost), `{"items":[`...)
	out, ids, err := r.home(ctx, out, int32(reader), before, int(limit))
	if err != nil {
		return nil, err
	}
	if len(ids) == 0 || len(ids) < int(limit) {
		return append(out, `],"next_cursor":null}`...), nil
	}
	return fmt.Appendf(out, `],"next_cursor":"%d"}`, ids[len(ids)-1]), nil
}

// status counts waiting and running jobs at one instant. It reads asynq's lists
// directly, because the Inspector would add to the recipe's measured load.
func (r *Recipe) status(ctx context.Context, _ *http.Request) ([]byte, error) {
	var lengths []*redis.IntCmd
	_, err := r.redis.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, queue := range []string{smallQueue, largeQueue} {
			lengths = append(lengths, pipe.LLen(ctx, "asynq:{"+queue+"}:pending"), pipe.LLen(ctx, "asynq:{"+queue+"}:active"))
		}
		return nil
	})
	var jobs int64
	for _, length := range lengths {
		jobs += length.Val()
	}
	return fmt.Appendf(nil, `{"pending_posts":%d}`, jobs), err
}
