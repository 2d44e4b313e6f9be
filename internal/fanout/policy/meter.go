package policy

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/platform/wake"
)

// grain is the least count worth a row write. Smaller ones are rounded to it or to nothing at
// random, which keeps their mean and bounds the cost per request.
const grain = 8

// decay is what is left of the counts in row r. They halve each day, to span a daily rhythm.
const decay = "power(0.5, least(extract(epoch FROM now() - r.counted_at)::float8 / 86400, 100))"

// Meter counts reads and posts in memory, and adds them to the decayed counts in Postgres.
// A nil Meter counts nothing.
type Meter struct {
	db     *pg.DB
	mu     sync.Mutex
	counts map[ids.User]traffic
}

type traffic struct{ reads, posts int }

// NewMeter returns a Meter that flushes to db.
func NewMeter(db *pg.DB) *Meter { return &Meter{db: db, counts: map[ids.User]traffic{}} }

// Count notes a user's reads of their home and their new posts.
func (m *Meter) Count(user ids.User, reads, posts int) {
	if m == nil || user == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.counts[user]
	m.counts[user] = traffic{t.reads + reads, t.posts + posts}
}

// Run flushes at each interval until ctx ends.
func (m *Meter) Run(ctx context.Context, interval time.Duration, log *zap.Logger) {
	for wake.Sleep(ctx, min(interval, 5*time.Second), nil) {
		if err := m.Flush(ctx); err != nil && ctx.Err() == nil {
			log.Warn("read and post counts lost", zap.Error(err))
		}
	}
}

// Flush writes the counts and starts again from none, whether or not it succeeds.
func (m *Meter) Flush(ctx context.Context) error {
	m.mu.Lock()
	counts := m.counts
	m.counts = make(map[ids.User]traffic, len(counts)/2)
	m.mu.Unlock()

	var users []int64
	var reads, posts []float64
	for user, t := range counts {
		if total := t.reads + t.posts; rand.IntN(grain) < total {
			scale := max(1, grain/float64(total))
			users, reads, posts = append(users, int64(user)), append(reads, scale*float64(t.reads)), append(posts, scale*float64(t.posts))
		}
	}
	if len(users) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_, err := m.db.Exec(ctx, `
		INSERT INTO rates AS r SELECT *, now() FROM unnest($1::bigint[], $2::float8[], $3::float8[]) ORDER BY 1
		ON CONFLICT (user_id) DO UPDATE SET counted_at = now(),
			reads = round(r.reads * `+decay+` * 1e6) / 1e6 + excluded.reads,
			posts = round(r.posts * `+decay+` * 1e6) / 1e6 + excluded.posts`, users, reads, posts)
	if err != nil {
		return fmt.Errorf("add to rates: %w", err)
	}
	return nil
}
