package localdb

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// PauseReplay returns once a standby has stopped applying its primary's log. It still answers queries.
func (p *Postgres) PauseReplay(ctx context.Context) error {
	if err := p.exec(ctx, "SELECT pg_wal_replay_pause()"); err != nil {
		return err
	}
	return p.await(ctx, "SELECT pg_get_wal_replay_pause_state() = 'paused'")
}

// CatchUp resumes a standby's replay, and returns once it has all that the primary had committed.
func (p *Postgres) CatchUp(ctx context.Context, primary *Postgres) error {
	conn, err := pgx.Connect(ctx, primary.URL())
	if err != nil {
		return err
	}
	var flushed string
	err = conn.QueryRow(ctx, "SELECT pg_current_wal_flush_lsn()::text").Scan(&flushed)
	if err = errors.Join(err, conn.Close(ctx), p.exec(ctx, "SELECT pg_wal_replay_resume()")); err != nil {
		return err
	}
	return p.await(ctx, "SELECT pg_last_wal_replay_lsn() >= '"+flushed+"'")
}

// await repeats a query until it gives true.
func (p *Postgres) await(ctx context.Context, query string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, p.URL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for {
		var holds bool
		if err := conn.QueryRow(ctx, query).Scan(&holds); err != nil || holds {
			return err
		}
		time.Sleep(time.Millisecond)
	}
}
