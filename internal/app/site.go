package app

import (
	"context"
	"net/http"

	"github.com/fanline/fanline/internal/console"
	"github.com/fanline/fanline/internal/httpapi"
)

// site is everything served on the API's listener.
func (s *System) site(ctx context.Context) http.Handler {
	router := httpapi.New(ctx, httpapi.Deps{
		Graph: s.Graph, Posts: s.Posts, Publish: s.Publish, Feed: s.Feed, Live: s.Live, Ops: s.Ops, Metrics: s.Metrics, Log: s.Log,
	}, apiOptions(s.Config))
	console.Console{
		Graph: s.Graph, Feed: s.Feed, Ops: s.Ops, Queues: s.Queues, Log: s.Log,
		APIKeys: s.Config.APIKeys, AsynqmonWritable: s.Config.AsynqmonWritable,
	}.Mount(router.ServeMux)
	return router
}
