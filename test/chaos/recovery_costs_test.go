//go:build linux

package chaos

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/ops"
	"github.com/fanline/fanline/internal/testkit/rig"
)

// readersWho lists the readers for whom the condition holds.
func (c *crowd) readersWho(condition func(following []int) bool) (feeds []int) {
	for r, following := range c.following {
		if condition(following) {
			feeds = append(feeds, r)
		}
	}
	return feeds
}

// compareCapacity measures the feeds with a backlog. Its target is a share of the usual rate.
func (c *crowd) compareCapacity(name string, feeds []int, usual capacity, target float64, results *results) {
	c.sweep()
	compared := c.compared.Load()
	with := c.saturate(feeds)
	var status ops.Status
	if a, _ := c.insist(http.MethodGet, "/v1/status", ""); !a.into(&status) {
		c.t.Fatalf("status: %v", a)
	}
	ratio := with.pagesPerSecond / usual.pagesPerSecond
	results.add("pending\tusual pages/s\tpages/s\tratio\tusual API CPU\tAPI CPU\tqueries a page\tfailed\tpages compared", name,
		fmt.Sprintf("%d\t%.0f\t%.0f\t%.2f\t%d µs\t%d µs\t%.2f\t%d\t%d", status.PendingPosts, usual.pagesPerSecond, with.pagesPerSecond, ratio,
			usual.apiCPU.Microseconds(), with.apiCPU.Microseconds(), with.queries, with.failed, c.compared.Load()-compared),
		ratio >= target && with.failed == 0 && status.PendingPosts > 0)
}

// measureBacklog stops the workers and lets posts pile up. Each figure is from a new API process,
// after it has served every feed once.
func (c *crowd) measureBacklog(name string, results *results) {
	everyone, withoutWorker := c.readersWho(func([]int) bool { return true }), []string{"api", "scheduler"}
	c.warmAll()
	usual := map[bool]capacity{}
	for _, adaptive := range []bool{true, false} {
		c.rerun(withoutWorker, fmt.Sprint("FANLINE_ADAPTIVE=", adaptive))
		c.awaitDelivery()
		c.sweep()
		usual[adaptive] = c.saturate(everyone)
	}
	c.publishMany(*backlogPosts, c.anyAuthor)
	run(c.t, connect(c.t, c.postgres.URL()), "VACUUM ANALYZE") // or autovacuum does it during one of the measurements
	// Adaptive delivery comes second, since it leaves follows merged.
	for _, adaptive := range []bool{false, true} {
		c.rerun(withoutWorker, fmt.Sprint("FANLINE_ADAPTIVE=", adaptive))
		c.compareCapacity(fmt.Sprint(name, ", adaptive ", adaptive), everyone, usual[adaptive], 0.5, results)
	}
}

// measureThrottling gives one author a backlog that outlasts it, while the others' posts flow.
func (c *crowd) measureThrottling(results *results) {
	const slowed = 0
	followers := c.readersWho(func(following []int) bool { return slices.Contains(following, slowed) })
	others := c.readersWho(func(following []int) bool { return !slices.Contains(following, slowed) })
	// With a scheduler, adaptive delivery would merge those follows and so end the backlog.
	c.rerun([]string{"api", "worker"})
	c.sweep()
	defer c.keepPosting()()
	usualForFollowers, usualForOthers := c.saturate(followers), c.saturate(others)
	c.fanline("", "throttle", author(slowed), "100")
	c.publishMany(*backlogPosts/10, func() string { return author(slowed) })
	c.compareCapacity("throttled, followers", followers, usualForFollowers, 0.5, results)
	c.compareCapacity("throttled, others", others, usualForOthers, 0.8, results) // the same, within the noise
}

// measureStreams imports a post while every reader holds a stream. A stream has survived if it then
// brings the star's next post.
func (c *crowd) measureStreams(results *results) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var listeners sync.WaitGroup
	defer listeners.Wait()
	defer cancel()
	var dropped, resets, survived atomic.Int64
	var opening errgroup.Group
	opening.SetLimit(8)
	for r := range c.following {
		opening.Go(func() error {
			events, err := c.openStream(ctx, reader(r))
			if err != nil {
				return err
			}
			listeners.Go(func() {
				for events.Scan() {
					if line := events.Text(); line == "event: reset" {
						resets.Add(1)
					} else if strings.Contains(line, `"author":"`+star+`"`) {
						survived.Add(1)
					}
				}
				dropped.Add(1)
			})
			return nil
		})
	}
	rig.Must(c.t, opening.Wait())

	c.importPost(c.anyAuthor(), time.Hour)
	time.Sleep(2 * time.Second) // for whatever the import sets off
	c.publish(star)
	open, start := int64(len(c.following)), time.Now()
	for survived.Load()+dropped.Load() < open && time.Since(start) < 20*time.Second {
		time.Sleep(10 * time.Millisecond)
	}
	results.add("open\tdropped\treset\tgot the next post\twithin", "streams",
		fmt.Sprintf("%d\t%d\t%d\t%d\t%.1f s", open, dropped.Load(), resets.Load(), survived.Load(), time.Since(start).Seconds()),
		dropped.Load() == 0 && survived.Load() == open)
}

// openStream returns the lines of a stream, which ends with ctx.
func (c *crowd) openStream(ctx context.Context, name string) (*bufio.Scanner, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+c.named("api")[0].api+rig.User(name)+"/home/stream", nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+rig.Key)
	resp, err := client.Transport.RoundTrip(req) //nolint:bodyclose // ending ctx closes it
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the stream of %s got %s", name, resp.Status)
	}
	return bufio.NewScanner(resp.Body), nil
}
