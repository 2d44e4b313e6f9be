package policy

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// An author's delivery rate is kept by a budget: the time up to which they have spent it. One that
// was spent at a time that has yet to come was stamped by a clock that was fast, and is void.

// RateColumns is two SQL columns about the author in w.author: how far their spending runs ahead of
// the clock, and their own rate if an operator has set one.
const RateColumns = `
	coalesce((SELECT spent_until - clock_timestamp() FROM budgets WHERE author = w.author AND spent_at <= clock_timestamp()), '-1 day'),
	(SELECT rate FROM overrides WHERE author = w.author AND rate_until > now())`

// Spending is the time that deliveries take at their authors' rates.
type Spending struct {
	authors []int64
	seconds []float64
}

// Add notes an author's deliveries, once. A rate of 0 is unlimited.
func (s *Spending) Add(author ids.User, deliveries, rate int) {
	var seconds float64
	if rate > 0 {
		seconds = float64(deliveries) / float64(rate)
	}
	s.authors, s.seconds = append(s.authors, int64(author)), append(s.seconds, seconds)
}

// Queue adds the statement that takes the spending from the budgets.
func (s *Spending) Queue(batch *pgx.Batch) {
	batch.Queue(`
		INSERT INTO budgets AS b (author, spent_until)
		SELECT author, now() + seconds * interval '1 second' FROM unnest($1::bigint[], $2::float8[]) s (author, seconds) ORDER BY author
		ON CONFLICT (author) DO UPDATE SET spent_at = now(),
			spent_until = excluded.spent_until + greatest(CASE WHEN b.spent_at <= clock_timestamp() THEN b.spent_until - now() END, '0')`,
		s.authors, s.seconds)
}

// OverrideRate gives an author their own rate, 0 for unlimited, for the given time. A time of zero
// ends the override. Either way, what they had spent at the old rate is forgiven.
func (p *Policy) OverrideRate(ctx context.Context, author ids.User, rate int, hold time.Duration) error {
	err := pg.Write(ctx, p.db, `
		WITH forgiven AS (DELETE FROM budgets WHERE author = $1)
		INSERT INTO overrides (author, rate, rate_until) VALUES ($1, $2, now() + $3::interval)
		ON CONFLICT (author) DO UPDATE SET rate = excluded.rate, rate_until = excluded.rate_until`, author, rate, hold)
	if err != nil {
		return fmt.Errorf("override rate: %w", err)
	}
	return nil
}
