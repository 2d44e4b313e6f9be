package service

import (
	"context"
	"net/http"

	"github.com/fanline/fanline/internal/console"
	"github.com/fanline/fanline/internal/httpapi"
)

// site is everything served on the API's listener.
func (s *System) site(ctx context.Context) http.Handler {
	router := httpapi.New(ctx, s.API())
	s.Console().Mount(router.ServeMux)
	return router
}

// Console returns what the operator's pages and commands look at.
func (s *System) Console() console.Deps {
	return console.Deps{Deps: s.API(), QueueRedis: s.QueueRedis}
}
