package pg

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
)

// A database can go back in time: in a failover to a standby that was behind, or in a restore. It
// then issues the same numbers again, and whatever was worked out from the lost part is wrong.
//
// So each run of the server is an epoch, which notes in the database, once a second, how far it has
// got. That note is lost or kept with everything else. Something cached is still right if the
// present database has a note from its epoch that is later than it.

// Moment is a point in one epoch. Its Tick rises as transactions end, so unlike a clock it cannot go back.
type Moment struct {
	Epoch int64
	Tick  int64
}

// Tick is the SQL for the present Moment's. The view current_epoch has its epoch.
const Tick = "pg_snapshot_xmax(pg_current_snapshot())::text::bigint"

// Point is how far one epoch had got in each of its logs.
type Point struct {
	Epoch   int64
	LSN     int64 // the write-ahead log
	Arrival int64 // posts
	Change  int64 // the change log
}

// History is the running epoch, and as much of the earlier ones as the database has kept.
type History struct {
	epoch   int64
	reached map[int64]int64
}

// Epoch returns the running epoch.
func (h History) Epoch() int64 { return h.epoch }

// Holds reports whether the database still has everything that it had at the moment.
func (h History) Holds(m Moment) bool {
	reached, known := h.reached[m.Epoch]
	return m.Epoch == h.epoch || known && m.Tick < reached
}

// ReadHistory returns the History, which stays the same for as long as the epoch runs.
func ReadHistory(ctx context.Context, db Querier) (History, error) {
	h := History{reached: map[int64]int64{}}
	var earlier Moment
	rows, _ := db.Query(ctx, `
		SELECT c.id, coalesce(e.id, c.id), coalesce(e.reached, 0) FROM current_epoch c LEFT JOIN epochs e USING (lineage)`)
	_, err := pgx.ForEachRow(rows, []any{&h.epoch, &earlier.Epoch, &earlier.Tick}, func() error {
		h.reached[earlier.Epoch] = earlier.Tick
		return nil
	})
	if err != nil {
		return History{}, fmt.Errorf("read the database's history: %w", err)
	}
	return h, nil
}

// NoteProgress notes that the epoch has got this far, unless another process has in the last while.
// Once tx commits, a History that Holds the returned moment also has all that tx saw.
func NoteProgress(ctx context.Context, tx pgx.Tx, while time.Duration) (now Moment, noted bool, err error) {
	// A note from the future was made while the clock was fast. The look ahead of the insert spares
	// those who have nothing to do a row lock, and so a write.
	err = tx.QueryRow(ctx, `
		INSERT INTO epochs SELECT id, lineage, `+Tick+`, clock_timestamp() FROM current_epoch c
		WHERE NOT EXISTS (SELECT FROM epochs WHERE id = c.id AND noted_at > clock_timestamp() - $1::interval AND noted_at <= clock_timestamp())
		ON CONFLICT (id) DO UPDATE SET reached = greatest(epochs.reached, excluded.reached), noted_at = excluded.noted_at
		RETURNING id, reached - 1`, while).Scan(&now.Epoch, &now.Tick)
	if errors.Is(err, pgx.ErrNoRows) {
		return now, false, nil
	}
	return now, err == nil, err
}

// CheckNoted forgets the history if the running epoch lacks a note that NoteProgress made in it. Its
// machine must then have been put back to an image of its memory.
func (db *DB) CheckNoted(ctx context.Context, noted Moment) error {
	var lost bool
	err := db.QueryRow(ctx, "SELECT id = $1 AND NOT EXISTS (SELECT FROM epochs WHERE id = $1 AND reached > $2) FROM current_epoch",
		noted.Epoch, noted.Tick).Scan(&lost)
	if err != nil {
		return fmt.Errorf("check the database's history: %w", err)
	}
	if lost {
		return db.ForgetHistory(ctx)
	}
	return nil
}

// ForgetHistory starts an epoch that has no earlier ones, which makes everything cached cold.
func (db *DB) ForgetHistory(ctx context.Context) error {
	if _, err := db.Exec(ctx, "UPDATE cache_state SET epoch = hashtextextended(gen_random_uuid()::text, 0)"); err != nil {
		return fmt.Errorf("start a new history: %w", err)
	}
	return nil
}
