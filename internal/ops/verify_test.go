package ops_test

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/ops"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store/timeline"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

func verify(m rig.Manual, reader string) ops.Verdict {
	m.T.Helper()
	verdict, err := m.Ops.Verify(m.Ctx, reader)
	rig.Must(m.T, err)
	return verdict
}

func TestVerifyNamesTheDamageAndRebuildMendsIt(t *testing.T) {
	t.Parallel()
	m := rig.New(t).Manual()
	m.Join("ana", "whole", "lacks a post", "lacks a source")
	m.Follow("away", "ana")
	post := m.Post("ana", "one")
	m.Drain()
	m.Corrupt("lacks a post", func(t *timeline.Timeline) { t.Entries.Packed = nil })
	m.Corrupt("lacks a source", func(t *timeline.Timeline) { t.Sources = nil })
	for reader, want := range map[string]ops.Verdict{
		"whole":          {Cached: true},
		"away":           {},
		"lacks a post":   {Cached: true, Missing: []ids.Post{post}},
		"lacks a source": {Cached: true, WrongEdges: true},
	} {
		rig.Equal(t, reader, verify(m, reader), want)
		rebuilt, err := m.Ops.Rebuild(t.Context(), reader)
		rig.Must(t, err)
		rig.Equal(t, reader+" is rebuilt", rebuilt, want.Cached)
		rig.Equal(t, reader+", afterwards", verify(m, reader), ops.Verdict{Cached: want.Cached})
	}
}

func TestVerifyIgnoresPostsInFlight(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	r := rig.New(t, func(c *config.Config) { c.ChunkSize = 5 })
	p, m := r.Start(rig.API), r.Manual()
	fans := m.Crowd("ana", 12)
	p.Post("ana", "queued")
	for _, fan := range fans {
		rig.Equal(t, fan, verify(m, fan), ops.Verdict{Cached: true})
	}

	r.Start(rig.Worker)
	var posting sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	defer posting.Wait()
	defer stop()
	posting.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			p.Post("ana", "live")
			p.Post("ana", "backdated", "created_at", time.Now().Add(-time.Hour).Format(time.RFC3339Nano))
			p.Do([]string{http.MethodPut, http.MethodDelete}[i%2], rig.User(fans[0])+"/following/ana", "")
			p.Page(rig.User(fans[0]) + "/home")
		}
	})
	for _, fan := range slices.Repeat(fans, 15) {
		if verdict := verify(m, fan); verdict.Wrong() {
			t.Fatalf("%s: %+v", fan, verdict)
		}
	}
}
