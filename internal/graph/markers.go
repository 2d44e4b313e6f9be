package graph

import (
	"context"
	"fmt"

	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/pg"
)

// Marker returns the reader's stored sync cursor, or "" if they have none.
func (g *Graph) Marker(ctx context.Context, name string) (cursor string, err error) {
	err = g.db.QueryRow(ctx, `
		SELECT coalesce((SELECT cursor FROM markers WHERE reader = (SELECT id FROM users WHERE name = $1)), '')`, name).Scan(&cursor)
	if err != nil {
		return "", fmt.Errorf("read marker: %w", err)
	}
	return cursor, nil
}

// AdvanceMarker stores cursor, whose position is (through, settled), unless the marker is further on.
// It stores nothing for a reader who has been erased.
func (g *Graph) AdvanceMarker(ctx context.Context, reader ids.User, cursor string, through, settled ids.Post) error {
	err := pg.Write(ctx, g.db, `
		INSERT INTO markers AS m (reader, through, settled, cursor)
		SELECT id, $2, $3, $4 FROM users WHERE id = $1 AND name IS NOT NULL FOR KEY SHARE
		ON CONFLICT (reader) DO UPDATE SET through = $2, settled = $3, cursor = $4 WHERE (m.through, m.settled) <= ($2, $3)`,
		reader, int64(through), int64(settled), cursor)
	if err != nil {
		return fmt.Errorf("store marker: %w", err)
	}
	return nil
}
