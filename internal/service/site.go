package service

import (
	"context"
	"net/http"

	"github.com/fanline/fanline/internal/httpapi"
)

// site is everything served on the API's listener.
func (s *System) site(ctx context.Context) http.Handler {
	return httpapi.New(ctx, s.API())
}
