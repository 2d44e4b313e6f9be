package main

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// fanline is the shipped binaries, driven only as an operator or an app could.
type fanline struct {
	client
	adaptive bool
	bin      string
	settings []string
	admin    map[component]string
}

var fanlineServices = []component{api, worker, scheduler}

// buildFanline builds into a lasting directory, where Go skips what is up to date.
func buildFanline(ctx context.Context) (string, error) {
	dir := filepath.Join("bin", "bench")
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", dir+"/", "github.com/fanline/fanline/cmd/...")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build Fanline: %w\n%s", err, output)
	}
	return dir, nil
}

func (f *fanline) start(ctx context.Context, h *host, o options, w *world) (err error) {
	if f.addr, err = freeAddress(ctx); err != nil {
		return err
	}
	if f.bin, err = filepath.Abs(o.bin); err != nil {
		return err
	}
	f.key, f.admin = rand.Text()+rand.Text(), map[component]string{}
	pullAbove := cmp.Or(w.pullAbove, 100_000_000) // or deliveries would be counted and not made
	f.settings = []string{
		"FANLINE_POSTGRES_URL=" + h.postgres.URL(),
		"FANLINE_REDIS_URL=" + h.redisServer.URL(),
		"FANLINE_API_KEYS=" + f.key,
		"FANLINE_LISTEN=" + f.addr,
		"FANLINE_AUTHOR_RATE=0",
		fmt.Sprint("FANLINE_ADAPTIVE=", f.adaptive),
		fmt.Sprint("FANLINE_PPROF=", o.profile != ""),
		fmt.Sprint("FANLINE_TIMELINE_CAP=", o.cap),
		fmt.Sprint("FANLINE_LARGE_ABOVE=", w.largeAbove),
		fmt.Sprint("FANLINE_PULL_ABOVE=", pullAbove),
		fmt.Sprint("FANLINE_PUSH_BELOW=", pullAbove/10*8),
	}
	if w.pullAbove > 0 || f.adaptive { // it has seconds, not days, to settle
		f.settings = append(f.settings, "FANLINE_TIER_DWELL=3s")
	}
	f.settings = append(f.settings, o.settings...)
	if err := f.load(ctx, h.dir, w); err != nil {
		return err
	}
	for _, c := range fanlineServices {
		if f.admin[c], err = freeAddress(ctx); err != nil {
			return err
		}
		listens := f.admin[c]
		if c == api {
			listens = f.addr
		}
		settings := slices.Concat(f.settings, []string{"FANLINE_ADMIN_LISTEN=" + f.admin[c]})
		if err := h.serve(ctx, c, program(ctx, settings, filepath.Join(f.bin, string(c))), listens); err != nil {
			return err
		}
	}
	return f.warm(ctx, w)
}

func (f *fanline) load(ctx context.Context, dir string, w *world) error {
	follows, posts := w.edgeFile, filepath.Join(dir, "posts.jsonl")
	if follows == "" {
		follows = filepath.Join(dir, "follows.csv")
		if err := writeLines(follows, len(w.edges), func(i int) string {
			return fmt.Sprintf("%d,%d", w.edges[i].Follower, w.edges[i].Author)
		}); err != nil {
			return err
		}
	}
	past := w.pastPosts()
	if err := writeLines(posts, len(past), func(i int) string {
		return fmt.Sprintf(`{"author":"%d","body":"%s","created_at":"%s"}`, past[i].Author, past[i].Body, past[i].CreatedAt.Format(time.RFC3339Nano))
	}); err != nil {
		return err
	}
	for _, args := range [][]string{{"migrate"}, {"import", "follows", follows}, {"import", "posts", posts}} {
		if err := f.cli(ctx, args...); err != nil {
			return err
		}
	}
	return nil
}

var refillsWaiting = regexp.MustCompile(`(?m)^fanline_timeline_refills_waiting [1-9]`)

// warm waits for the tiers to be right, then builds every reader's timeline.
func (f *fanline) warm(ctx context.Context, w *world) error {
	for i := 0; w.pullAbove > 0 && i < len(w.authors); i++ {
		if err := await(ctx, "the pull tier", startTimeout, func() (bool, error) {
			var author struct {
				Tier string `json:"tier"`
			}
			err := f.do(http.MethodGet, fmt.Sprint("/v1/users/", w.authors[i]), "", decodeInto(&author))
			return author.Tier == "pull", err
		}); err != nil {
			return err
		}
	}
	if w.prewarm {
		return f.cli(ctx, "rebuild", "--all", "--activate", "--rate", "0")
	}
	defer logDuration("fanline first reads", time.Now())
	if err := parallel(len(w.readers), 8, func(i int) error { return f.home(w.readers[i], pageSize, "", nil) }); err != nil {
		return err
	}
	admin := client{addr: f.admin[api], key: f.key}
	return await(ctx, "the timelines", startTimeout, func() (built bool, err error) {
		err = admin.do(http.MethodGet, "/metrics", "", func(metrics []byte) error {
			built = !refillsWaiting.Match(metrics)
			return nil
		})
		return built, err
	})
}

func (f *fanline) cli(ctx context.Context, args ...string) error {
	defer logDuration(fmt.Sprint("fanline ", args[:min(2, len(args))]), time.Now())
	if output, err := program(ctx, f.settings, filepath.Join(f.bin, "fanline"), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("fanline %v: %w\n%s", args, err, output)
	}
	return nil
}

// profile saves five seconds of each service's CPU profile.
func (f *fanline) profile(dir, prefix string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return parallel(len(fanlineServices), len(fanlineServices), func(i int) error {
		admin := client{addr: f.admin[fanlineServices[i]], key: f.key}
		return admin.do(http.MethodGet, "/debug/pprof/profile?seconds=5", "", func(profile []byte) error {
			return os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%s.pprof", prefix, fanlineServices[i])), profile, 0o644)
		})
	})
}

func writeLines(path string, n int, line func(i int) string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	for i := range n {
		_, _ = out.WriteString(line(i) + "\n") // Flush reports the error
	}
	return errors.Join(out.Flush(), file.Close())
}

func logDuration(what string, began time.Time) {
	log.Printf("%s: %.1f s", what, time.Since(began).Seconds())
}
