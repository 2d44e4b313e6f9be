package httpapi

import (
	"context"
	"fmt"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/fanline/fanline/internal/feed"
)

func (s *server) homeRoutes() {
	route(s, answering[homePage](s, op(http.MethodGet, homePath, "get-home", "Read a page of the home feed")), s.home)
	route(s, answering[updates](s, op(http.MethodGet, homePath+"/updates", "get-updates", "Get the posts made since a sync cursor")), s.updates)
	route(s, op(http.MethodGet, homePath+"/unread", "get-unread", "Count posts since the marker or a sync cursor"), s.unread)
	route(s, op(http.MethodGet, homePath+"/marker", "get-marker", "Get the read position"), s.getMarker)
	route(s, op(http.MethodPut, homePath+"/marker", "set-marker", "Move the read position forward"), s.setMarker)
}

// UserPath names the user that a route is about.
type UserPath struct {
	User string `path:"user" doc:"The app's id for the user, percent-encoded"`
}

// PageQuery asks for a page of one of a user's lists.
type PageQuery struct {
	UserPath
	Limit  int    `query:"limit" default:"50" minimum:"1" maximum:"200"`
	Cursor string `query:"cursor" doc:"The next_cursor of the page before"`
}

func orNull(cursor string) *string {
	if cursor == "" {
		return nil
	}
	return &cursor
}

type homePage struct {
	Items      []post  `json:"items" nullable:"false"`
	NextCursor *string `json:"next_cursor" doc:"Null when nothing older is left"`
	SyncCursor string  `json:"sync_cursor" doc:"For updates, the stream, the marker and unread"`
}

func (s *server) home(ctx context.Context, in *struct {
	PageQuery
	Touch       bool   `query:"touch" default:"true" doc:"Whether this read keeps the reader active"`
	Consistency string `query:"consistency" enum:"cached,strong" doc:"strong reads from Postgres alone; the page is the same, at more cost"`
	Order       string `query:"order" enum:"newest,top" doc:"top ranks the newest 500 by score, decayed with age"`
},
) (*huma.StreamResponse, error) {
	page, err := s.Feed.Home(ctx, accessOf(ctx, in.User), feed.Query{
		Cursor: in.Cursor, Limit: in.Limit, Touch: in.Touch, Strong: in.Consistency == "strong", Top: in.Order == "top",
	})
	if err != nil {
		return nil, err
	}
	return s.show(ctx, listOf(page.Items, cursorField("next_cursor", page.Next)+cursorField("sync_cursor", page.Sync)))
}

type updates struct {
	Items      []post `json:"items" nullable:"false" doc:"Newest first"`
	SyncCursor string `json:"sync_cursor"`
	More       bool   `json:"more" doc:"Still newer posts wait: ask again now"`
	Reset      bool   `json:"reset" doc:"Too far behind, or the follows changed: reload the feed"`
}

func (s *server) updates(ctx context.Context, in *struct {
	UserPath
	Since string `query:"since" required:"true" doc:"A sync cursor"`
	Limit int    `query:"limit" default:"50" minimum:"1" maximum:"200"`
},
) (*huma.StreamResponse, error) {
	u, err := s.Live.Updates(ctx, accessOf(ctx, in.User), in.Since, in.Limit)
	if err != nil {
		return nil, err
	}
	return s.show(ctx, listOf(u.Items, cursorField("sync_cursor", u.Sync)+fmt.Sprintf(`,"more":%t,"reset":%t`, u.More, u.Reset)))
}

type unread struct {
	Count  int  `json:"count" doc:"Up to 100, leaving out the reader's own posts and actions"`
	Capped bool `json:"capped" doc:"There are more than count"`
}

func (s *server) unread(ctx context.Context, in *struct {
	UserPath
	Since string `query:"since" doc:"A sync cursor; the marker by default"`
},
) (*reply[unread], error) {
	count, capped, err := s.Live.Unread(ctx, accessOf(ctx, in.User), in.Since)
	return &reply[unread]{unread{count, capped}}, err
}

type marker struct {
	SyncCursor *string `json:"sync_cursor" doc:"Null until it is first set"`
}

type newMarker struct {
	SyncCursor string `json:"sync_cursor"`
}

func (s *server) getMarker(ctx context.Context, in *UserPath) (*reply[marker], error) {
	at, err := s.Live.Marker(ctx, accessOf(ctx, in.User))
	return &reply[marker]{marker{orNull(at)}}, err
}

func (s *server) setMarker(ctx context.Context, in *struct {
	UserPath
	Body newMarker
},
) (*reply[marker], error) {
	at, err := s.Live.Mark(ctx, accessOf(ctx, in.User), in.Body.SyncCursor)
	return &reply[marker]{marker{orNull(at)}}, err
}
