package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/fanline/fanline/bench/internal/must"
	"github.com/fanline/fanline/bench/internal/site"
	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/platform/config"
)

// world has users 0 to size-1, who all follow "star". The first size/50 of them wrote size/10
// posts. "wide" follows all those authors, and "usual" 200 of them.
type world struct {
	*site.Site
	ctx    context.Context
	size   int
	record func(name string, figure fmt.Stringer)
	sys    *app.System
}

func (w *world) run(s *site.Site) {
	w.Site = s
	w.load()
	cfg := config.Default()
	cfg.PostgresURL, cfg.RedisURL = w.Postgres.URL(), w.Redis.URL()
	w.sys = must.Get(app.Open(w.ctx, cfg, zap.NewNop()))
	defer w.sys.Close()
	for _, name := range []string{"worker", "worker", "worker", "api"} {
		w.Start(name)
	}

	w.routes()
	w.rateLimit()
	w.duties()
	w.streams()
	w.commands()
	w.erasure()
}

func (w *world) load() {
	var file bytes.Buffer
	authors := w.size / 50
	for user := range w.size {
		fmt.Fprintf(&file, "%d,star\n", user)
		if user < authors {
			fmt.Fprintf(&file, "wide,%d\n", user)
		}
		if user < 200 {
			fmt.Fprintf(&file, "usual,%d\n", user)
		}
	}
	w.cli("`import follows`, n edges and users", &file, "import", "follows", "-")
	for i := range w.size / 10 {
		fmt.Fprintf(&file, `{"author":"%d","body":"post %d","created_at":%d}`+"\n", i%authors, i, 1_700_000_000+i)
	}
	w.cli("`import posts`, n/10 posts", &file, "import", "posts", "-")
}

func (w *world) cli(label string, stdin io.Reader, args ...string) {
	w.time(label, 1, func(int) { w.Fanline(stdin, args...) })
}

// time records the median of n runs.
func (w *world) time(label string, n int, run func(i int)) {
	times := make([]time.Duration, n)
	for i := range times {
		start := time.Now()
		run(i)
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	w.record(label, rounded(times[n/2]))
}
