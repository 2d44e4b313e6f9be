package httpapi_test

import (
	"testing"

	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestPostsReachFollowersNewestFirst(t *testing.T) {
	t.Parallel()
	p := rig.New(t, func(c *config.Config) { c.TimelineCap = 3 }).Start(rig.API | rig.Worker)
	p.Follow("bo", "ana")
	p.Follow("cy", "ana", "bo")
	rig.Expect(t, p.Home("bo"), nil)
	rig.Expect(t, p.Home("cy"), nil)
	p.Manual().Warm("bo", "cy")
	p.Post("ana", "hello")
	p.Post("bo", "hi")
	p.Post("ana", "again")
	p.Drain()
	for _, query := range rig.List("", "limit=1", "order=top&limit=1") {
		rig.Expect(t, p.Delivered("bo", query), rig.List("again", "hello"))
		rig.Expect(t, p.Delivered("cy", query), rig.List("again", "hi", "hello"))
	}
	rig.Expect(t, p.Home("bo", "consistency=strong"), rig.List("again", "hello"))
	rig.Expect(t, p.Home("cy", "consistency=strong"), rig.List("again", "hi", "hello"))
	rig.Expect(t, p.Home("nobody"), nil)
}
