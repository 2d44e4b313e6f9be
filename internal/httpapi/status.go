package httpapi

import (
	"context"
	"net/http"

	"github.com/fanline/fanline/internal/ops"
)

func (s *server) statusRoute() {
	route(s, op(http.MethodGet, "/v1/status", "get-status", "See what is still owed"), func(ctx context.Context, _ *struct{}) (*reply[ops.Status], error) {
		status, err := s.Ops.Status(ctx)
		return &reply[ops.Status]{status}, err
	})
}
