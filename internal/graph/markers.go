package graph

import (
	"context"
	"fmt"

	"github.com/fanline/fanline/internal/ids"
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
func (g *Graph) AdvanceMarker(ctx context.Context, name, cursor string, through, settled ids.Post) error {
	_, err := g.db.Exec(ctx, "SELECT create_users(ARRAY[$1])", name)
	if err == nil {
		_, err = g.db.Exec(ctx, `
			INSERT INTO markers AS m (reader, through, settled, cursor) SELECT id, $2, $3, $4 FROM users WHERE name = $1 FOR KEY SHARE
			ON CONFLICT (reader) DO UPDATE SET through = $2, settled = $3, cursor = $4 WHERE (m.through, m.settled) <= ($2, $3)`,
			name, int64(through), int64(settled), cursor)
	}
	if err != nil {
		return fmt.Errorf("store marker: %w", err)
	}
	return nil
}
