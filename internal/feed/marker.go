package feed

import (
	"context"

	"github.com/fanline/fanline/internal/auth"
	"github.com/fanline/fanline/internal/cursor"
)

// Marker returns the sync cursor that the reader has read up to, or "" if they have none.
func (s *Service) Marker(ctx context.Context, reader string) (string, error) {
	marker, err := s.graph.Marker(ctx, reader)
	if err != nil {
		return "", err
	}
	// Checked second, so that a marker read after an erasure is never shown to a token from before it.
	if _, byToken := auth.TokenOf(ctx); byToken {
		if _, err := s.lookUp(ctx, reader); err != nil {
			return "", err
		}
	}
	return marker, nil
}

// Mark moves the reader's marker forward to a sync cursor, and returns where it then stands.
// A token never creates a user, so for an unknown reader it stores nothing and returns "".
func (s *Service) Mark(ctx context.Context, reader, to string) (string, error) {
	point, err := parseSync("sync_cursor", to)
	if err != nil {
		return "", err
	}
	v, err := s.lookUp(ctx, reader)
	if err != nil {
		return "", err
	}
	if point.through > v.Newest { // it could never be moved again
		return "", cursor.Invalid("sync_cursor")
	}
	id := v.Reader.ID
	if id == 0 {
		if _, byToken := auth.TokenOf(ctx); byToken {
			return "", nil
		}
		if id, err = s.graph.Create(ctx, "user", reader); err != nil {
			return "", err
		}
	}
	if err := s.graph.AdvanceMarker(ctx, id, point.String(), point.through, point.settled); err != nil {
		return "", err
	}
	return s.Marker(ctx, reader)
}
