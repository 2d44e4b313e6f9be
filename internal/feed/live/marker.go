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
	marker, found, err := s.storedMarker(ctx, access.Viewer())
	// Checked second, so that a marker read after an erasure is never shown to a token from before it.
	if err == nil && !access.Principal().IsBackend() {
		_, err = s.deps.Feed.Snapshot(ctx, access)
	}
	if err != nil || !found {
		return "", err
	}
	return marker.String(), nil
}

func (s *Service) storedMarker(ctx context.Context, name string) (marker feed.SyncPoint, found bool, err error) {
	markers, err := pg.Query[feed.SyncPoint](ctx, s.deps.DB,
		"SELECT through, view_version FROM markers WHERE reader = (SELECT id FROM users WHERE name = $1)", name)
	if err != nil {
		return marker, false, fmt.Errorf("read marker: %w", err)
	}
	if len(markers) == 0 {
		return marker, false, nil
	}
	return markers[0], true, nil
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
		INSERT INTO markers AS m (reader, through, view_version)
		SELECT $2, $3, $4 FROM users WHERE id = $1 AND name IS NOT NULL FOR KEY SHARE
		ON CONFLICT (reader) DO UPDATE SET through = $3, view_version = $4 WHERE m.through <= $3`,
		owner, graph.HomeOf(owner), int64(point.Through), point.ViewVersion)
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
