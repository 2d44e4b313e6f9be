//go:build linux

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
)

const (
	followees      = 200
	pastPosts      = 20_000
	postsPerSecond = 20
	pageSize       = 20
	// One reader in so many is in the history, and has every page compared with it.
	sampleEvery = 50
	// star is followed by every reader, and posts only when told to.
	star = "star"
)

// crowd is a site with many readers, and one of each program at default settings.
type crowd struct {
	*site
	following [][]int // each reader's authors, apart from the star
	authors   int
}

// newCrowd starts the programs on one Redis, and makes the graph and its past posts.
func newCrowd(t *testing.T, readers, authors int) *crowd {
	c := &crowd{site: newSite(t, *chaosSeed), authors: authors}
	c.history = newHistory()
	c.runOnNewRedis(false)
	c.publishMany(pastPosts, c.anyAuthor) // before anyone follows, so that nothing is delivered

	var file strings.Builder
	var writes []*span
	for r := range readers {
		c.following = append(c.following, slices.Clone(c.random.Perm(authors)[:followees-1]))
		names := []string{star}
		for _, a := range c.following[r] {
			names = append(names, author(a))
		}
		for _, name := range names {
			fmt.Fprintf(&file, "%s,%s\n", reader(r), name)
			if r%sampleEvery == 0 {
				write, _ := c.history.flip(edge{follows, reader(r), name})
				writes = append(writes, write)
			}
		}
	}
	c.history.during(func() {
		c.fanline(file.String(), "import", "follows", "-", "--columns", "follower,author", "--header=false")
	}, writes...)
	run(t, connect(t, c.postgres.URL()), "VACUUM ANALYZE")
	return c
}

func (c *crowd) anyAuthor() string { return author(rand.IntN(c.authors)) }

// runOnNewRedis moves the installation to empty Redis servers.
func (c *crowd) runOnNewRedis(clustered bool) {
	c.stopPrograms()
	for _, n := range c.timelines {
		n.Kill()
	}
	redisURL, queueSetting := c.startRedis(clustered)
	c.fleet = startFleet(c.t, oneOfEach, defaults(c.postgresURLBy(c.postgresLink), redisURL, queueSetting), c.postgres.Password())
}

// rerun replaces the running programs with those named, and changes any settings given.
func (c *crowd) rerun(programs []string, changed ...string) {
	c.stopPrograms()
	c.fleet = startFleet(c.t, programs, slices.Concat(c.env, changed))
}

func (c *crowd) stopPrograms() {
	for _, p := range c.all {
		p.terminate()
	}
}

// warmAll gives every reader a timeline, and brings what they read into the API's memory.
func (c *crowd) warmAll() {
	c.awaitDelivery()
	c.fanline("", "rebuild", "--all", "--activate", "--rate", "0")
	c.sweep()
}

// sweep reads every feed once.
func (c *crowd) sweep() {
	var reads errgroup.Group
	reads.SetLimit(8)
	for r := range c.following {
		reads.Go(func() error { c.readPage(r); return nil })
	}
	_ = reads.Wait() // none fails
}

// publishMany posts in batches, two at a time.
func (c *crowd) publishMany(n int, by func() string) {
	var batches errgroup.Group
	batches.SetLimit(2)
	for ; n > 0 && !c.t.Failed(); n -= 1000 {
		posts, rows := make([]*post, min(n, 1000)), []string{}
		for i := range posts {
			posts[i] = newPost(by())
			rows = append(rows, fmt.Sprintf(`{"author":%q,"body":%q}`, posts[i].author, posts[i].body))
		}
		batches.Go(func() error {
			c.history.create(posts, func() []store.Document {
				var stored rig.Page
				if a := c.try(http.MethodPost, "/v1/posts/batch", `{"posts":[`+strings.Join(rows, ",")+`]}`); !a.into(&stored) {
					c.t.Errorf("a batch of posts got %v", a)
				}
				return stored.Items
			})
			return nil
		})
	}
	_ = batches.Wait() // none fails
}

// readPage gets a reader's first page, and judges it if they are in the sample.
func (c *crowd) readPage(r int) answer {
	a := c.getPage(r)
	if r%sampleEvery == 0 {
		c.judge(r, a)
	}
	return a
}

func (c *crowd) getPage(r int) answer {
	return c.try(http.MethodGet, fmt.Sprintf("%s/home?limit=%d", rig.User(reader(r)), pageSize), "")
}

func (c *crowd) judge(r int, a answer) {
	if fault := c.walk(reader(r), pageSize, 1, func(string) answer { return a }); fault != "" {
		c.t.Error(fault)
	}
}

// atRate starts do so many times a second, however long the earlier calls take, and tells it when it
// was due. stop waits for them all.
func (c *crowd) atRate(perSecond int, do func(due time.Time)) (stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var calls sync.WaitGroup
	calls.Go(func() {
		for n, start := 0, time.Now(); ctx.Err() == nil; n++ {
			due := start.Add(time.Duration(n) * time.Second / time.Duration(perSecond))
			time.Sleep(time.Until(due))
			calls.Go(func() { do(due) })
		}
	})
	c.t.Cleanup(calls.Wait)
	return func() { cancel(); calls.Wait() }
}

func (c *crowd) keepPosting() (stop func()) {
	return c.atRate(postsPerSecond, func(time.Time) { c.publish(c.anyAuthor()) })
}

// capacity is what reads cost at full load.
type capacity struct {
	pagesPerSecond float64
	apiCPU         time.Duration // for each page
	queries        float64       // likewise, apart from the one that begins every read
	failed         int64
}

// saturate has many clients read the given feeds in turn, each as fast as it is answered. Judging
// pages and collecting garbage both cost more with a longer history, so they wait until the end.
func (c *crowd) saturate(feeds []int) capacity {
	const clients, length = 32, 4 * time.Second
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var turns, failed atomic.Int64
	var reads sync.WaitGroup
	samples := make([]map[int]answer, clients)
	api, queries := c.named("api")[0], c.count("api", "fanline_heavy_reads_total")
	start, cpu := time.Now(), api.cpuSeconds()
	for n := range samples {
		samples[n] = map[int]answer{}
		reads.Go(func() {
			for time.Since(start) < length {
				r := feeds[int(turns.Add(1))%len(feeds)]
				if a := c.getPage(r); !a.ok() {
					failed.Add(1)
				} else if r%sampleEvery == 0 {
					samples[n][r] = a
				}
			}
		})
	}
	reads.Wait()
	pages := max(float64(turns.Load()-failed.Load()), 1)
	found := capacity{
		pagesPerSecond: pages / time.Since(start).Seconds(),
		apiCPU:         time.Duration((api.cpuSeconds() - cpu) / pages * float64(time.Second)),
		queries:        float64(queries()) / pages,
		failed:         failed.Load(),
	}
	for _, sample := range samples {
		for r, a := range sample {
			c.judge(r, a)
		}
	}
	return found
}
