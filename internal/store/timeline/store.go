// Package timeline keeps cached feeds in Redis, where any of them may vanish at any time.
package timeline

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/fanline/fanline/internal/platform/batch"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/metrics"
	"github.com/fanline/fanline/internal/platform/redisconn"
	"github.com/fanline/fanline/internal/platform/wake"
)

// Options are a Store's settings.
type Options struct {
	URL       string
	ViewBytes int           // of memory for the views last read
	Cap       int           // entries that a timeline keeps after a trim
	Lifetime  time.Duration // from its last build or patch; a timeline in use is then built again
}

// Store reads and writes timelines.
type Store struct {
	redis    *redisconn.Client
	scripts  redis.Scripter
	opts     Options
	metrics  *metrics.Set
	gets     batch.Batcher[ids.Feed, stored]
	watch    watch
	views    views
	expected atomic.Pointer[expectation]
}

// Open makes the Redis client. Nothing in it is trusted until Observe has run.
func Open(opts Options, m *metrics.Set) (s *Store, err error) {
	s = &Store{opts: opts, metrics: m, views: newViews(opts.ViewBytes)}
	s.watch.doubts = wake.New()
	s.gets = batch.Batcher[ids.Feed, stored]{Run: s.get, Timeout: time.Second, Max: 64}
	if s.redis, err = redisconn.Open(opts.URL, s.onConnect); err != nil {
		return nil, err
	}
	s.scripts = redisconn.Share(s.redis)
	return s, nil
}

// Lease returns a new handle on the lease of the timelines' Redis.
func (s *Store) Lease() *redisconn.Lease { return redisconn.NewLease(s.redis, leaseKey) }

// Close releases the Redis connections.
func (s *Store) Close() error { return s.redis.Close() }

func (s *Store) clustered() bool {
	_, cluster := s.redis.Current().(*redis.ClusterClient)
	return cluster
}

// stored is a timeline as Redis returns it. A missing or foreign key is empty, which decodes as cold.
type stored struct{ view, entries, watermarkTick []byte }

// Get returns a feed's timeline, or nil if it has none. The caller checks its Stamp.
func (s *Store) Get(ctx context.Context, feed ids.Feed) (*Timeline, error) {
	found, err := s.gets.Do(ctx, feed)
	if err != nil {
		return nil, fmt.Errorf("read timeline: %w", err)
	}
	if s.wentBack(found.watermarkTick) {
		return nil, ErrWentBack
	}
	t := decode(found.view, found.entries)
	if t != nil {
		s.views.keep(feed, found.view)
	}
	return t, nil
}

func (s *Store) get(ctx context.Context, feeds []ids.Feed) ([]stored, error) {
	replies := make([][3]*redis.StringCmd, len(feeds))
	pipe, clustered := s.redis.Pipeline(), s.clustered()
	var watermark *redis.StringCmd
	for i, feed := range feeds {
		if i == 0 || clustered { // one server goes back as a whole
			watermark = pipe.GetRange(ctx, watermarkKeys[Bucket(feed)], 0, 7)
		}
		replies[i] = [3]*redis.StringCmd{pipe.Get(ctx, viewKey(feed)), pipe.Get(ctx, entriesKey(feed)), watermark}
	}
	_, _ = pipe.Exec(ctx) // its one error could be a miss that masks a failure
	found := make([]stored, len(feeds))
	for i := range found {
		for part, value := range [3]*[]byte{&found[i].view, &found[i].entries, &found[i].watermarkTick} {
			var err error
			if *value, err = replies[i][part].Bytes(); failed(err) {
				s.doubt()
				return nil, err
			}
		}
	}
	return found, nil
}

// failed reports whether a GET's error is more than a missing or foreign key.
func failed(err error) bool {
	return err != nil && !errors.Is(err, redis.Nil) && !redis.HasErrorPrefix(err, "WRONGTYPE")
}

// Drop makes the feeds' timelines cold and frees their memory. Every deliberate removal comes through here.
func (s *Store) Drop(ctx context.Context, feeds ...ids.Feed) error {
	pipe := s.redis.Pipeline()
	for _, feed := range feeds {
		pipe.Del(ctx, entriesKey(feed), viewKey(feed))
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("drop timelines: %w", err)
	}
	return nil
}
