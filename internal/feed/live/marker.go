package live

import (
	"context"
	"fmt"

	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/cursor"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// Marker returns the sync cursor that the viewer has read up to, or "" if they have none.
func (s *Service) Marker(ctx context.Context, access feed.Access) (string, error) {
	marker, err := s.storedMarker(ctx, access.Viewer())
	// Checked second, so that a marker read after an erasure is never shown to a token from before it.
	if err == nil && !access.Principal().IsBackend() {
		_, err = s.deps.Feed.Snapshot(ctx, access)
	}
	if err != nil {
		return "", err
	}
	return marker, nil
}

func (s *Service) storedMarker(ctx context.Context, name string) (marker string, err error) {
	err = s.deps.DB.QueryRow(ctx, `
		SELECT coalesce((SELECT cursor FROM markers WHERE reader = (SELECT id FROM users WHERE name = $1)), '')`, name).Scan(&marker)
	if err != nil {
		return "", fmt.Errorf("read marker: %w", err)
	}
	return marker, nil
}

// Mark moves the viewer's marker forward to a sync cursor, and returns where it then stands.
// A token never creates a user, so for an unknown viewer it stores nothing and returns "".
func (s *Service) Mark(ctx context.Context, access feed.Access, to string) (string, error) {
	point, err := feed.ParseSync("sync_cursor", to)
	if err != nil {
		return "", err
	}
	snapshot, err := s.deps.Feed.Snapshot(ctx, access)
	if err != nil {
		return "", err
	}
	if point.Through > snapshot.Position.Newest() { // it could never be moved again
		return "", cursor.Invalid("sync_cursor")
	}
	owner := snapshot.Reader.ID
	if owner == 0 {
		if !access.Principal().IsBackend() {
			return "", nil
		}
		if owner, err = s.deps.Graph.Create(ctx, "user", access.Viewer()); err != nil {
			return "", err
		}
	}
	// The lock on the owner holds off their erasure, and nothing is stored if it has begun.
	err = pg.Write(ctx, s.deps.DB, `
		INSERT INTO markers AS m (reader, through, settled, cursor)
		SELECT $2, $3, $4, $5 FROM users WHERE id = $1 AND name IS NOT NULL FOR KEY SHARE
		ON CONFLICT (reader) DO UPDATE SET through = $3, settled = $4, cursor = $5 WHERE (m.through, m.settled) <= ($3, $4)`,
		owner, graph.HomeOf(owner), int64(point.Through), int64(point.Settled), point.String())
	if err != nil {
		return "", fmt.Errorf("store marker: %w", err)
	}
	return s.Marker(ctx, access)
}

// Purge removes an erased user's marker.
func (s *Service) Purge(ctx context.Context, user ids.User) error {
	if _, err := s.deps.DB.Exec(ctx, "DELETE FROM markers WHERE reader = $1", graph.HomeOf(user)); err != nil {
		return fmt.Errorf("purge marker: %w", err)
	}
	return nil
}
