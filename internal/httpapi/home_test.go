package httpapi_test

import (
	"testing"

	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestPostsReachFollowersNewestFirst(t *testing.T) {
	t.Parallel()
	p := rig.New(t, func(c *config.Config) { c.TimelineCap = 3 }).Start(rig.All)
	p.Follow("bo", "ana")
	p.Follow("cy", "ana", "bo")
	equal(t, p.Home("bo"), nil)
	equal(t, p.Home("cy"), nil)
	p.Post("ana", "hello")
	p.Post("bo", "hi")
	p.Post("ana", "again")
	p.Drain()
	for _, query := range list("", "limit=1", "consistency=strong", "order=top&limit=1") {
		equal(t, p.Home("bo", query), list("again", "hello"))
		equal(t, p.Home("cy", query), list("again", "hi", "hello"))
	}
	equal(t, p.Home("nobody"), nil)
}
