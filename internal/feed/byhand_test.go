package feed_test

import (
	"cmp"
	"context"
	"slices"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"pgregory.net/rapid"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/fanout"
	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
)

// byHand does a System's background work one step at a time.
type byHand struct {
	*app.System
	t   rapid.TB
	ctx context.Context
}

func stepwise(t *testing.T, sys *app.System) byHand { return byHand{sys, t, t.Context()} }

func (h byHand) number(name string) ids.User {
	h.t.Helper()
	var number ids.User
	must(h.t, h.DB.QueryRow(h.ctx, "SELECT coalesce((SELECT id FROM users WHERE name = $1), 0)", name).Scan(&number))
	return number
}

func (h byHand) exec(sql string, args ...any) {
	h.t.Helper()
	_, err := h.DB.Exec(h.ctx, sql, args...)
	must(h.t, err)
}

// dispatch makes one pass over each queue and takes the jobs off it.
func (h byHand) dispatch() []*fanout.Job {
	h.t.Helper()
	for _, name := range queue.Names {
		dispatcher := h.Fanout.Dispatcher(name)
		_, err := dispatcher.Dispatch(h.ctx)
		must(h.t, err)
	}
	return h.take()
}

// take empties the queues, and returns their jobs in an order that does not vary between runs.
func (h byHand) take() (jobs []*fanout.Job) {
	h.t.Helper()
	inspector := asynq.NewInspectorFromRedisClient(h.QueueRedis)
	for _, name := range queue.Names {
		must(h.t, h.QueueRedis.SAdd(h.ctx, "asynq:queues", string(name)).Err())
		tasks, err := inspector.ListPendingTasks(string(name), asynq.PageSize(10_000))
		must(h.t, err)
		for _, task := range tasks {
			bundled, err := fanout.ParseJobs(task.Payload)
			must(h.t, err)
			must(h.t, inspector.DeleteTask(string(name), task.ID))
			jobs = append(jobs, bundled...)
		}
	}
	slices.SortFunc(jobs, func(a, b *fanout.Job) int {
		return cmp.Or(slices.Compare(a.Posts, b.Posts), cmp.Compare(a.After, b.After))
	})
	return jobs
}

func (h byHand) deliver(jobs ...*fanout.Job) {
	h.t.Helper()
	for _, job := range jobs {
		must(h.t, h.Fanout.NewDeliverer(queue.Small).Deliver(h.ctx, job))
	}
}

// pending lists the posts that some follower is still owed.
func (h byHand) pending() []int64 {
	h.t.Helper()
	posts, err := pg.Column[int64](h.ctx, h.DB, "SELECT post FROM outbox UNION ALL SELECT unnest(posts) FROM chunks")
	must(h.t, err)
	return posts
}

// drain delivers all that is owed, re-driving the chunks whose jobs were taken and never run.
func (h byHand) drain() {
	h.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); len(h.pending()) > 0; {
		jobs := h.dispatch()
		if len(jobs) == 0 {
			for _, name := range queue.Names {
				dispatcher := h.Fanout.Dispatcher(name)
				must(h.t, dispatcher.Redrive(h.ctx, 0))
			}
			jobs = h.take()
		}
		if h.deliver(jobs...); time.Now().After(deadline) {
			h.t.Fatalf("posts %v are never delivered", h.pending())
		}
	}
}

// duties runs one batch of each named duty, or of all when none is named.
func (h byHand) duties(names ...string) {
	h.t.Helper()
	for _, duty := range h.Duties() {
		if len(names) == 0 || slices.Contains(names, duty.Name) {
			_, err := duty.Run(h.ctx)
			must(h.t, err)
		}
	}
}

// lapse lets the reader's last visit recede, and sweeps.
func (h byHand) lapse(reader string) {
	h.t.Helper()
	h.exec("UPDATE users SET last_active = now() - interval '1 year' WHERE name = $1", reader)
	h.duties("inactivity")
}

func (h byHand) setTier(author string, tier graph.Tier, hold time.Duration) {
	h.t.Helper()
	if number := h.number(author); number != 0 {
		must(h.t, h.Policy.OverrideTier(h.ctx, number, tier, hold))
	}
}

func (h byHand) flip(reader, author string, push bool) {
	h.t.Helper()
	must(h.t, h.Graph.Flip(h.ctx, []graph.Flip{{Follower: h.number(reader), Author: h.number(author), Push: push}}))
}

func (h byHand) follow(reader string, authors ...string) {
	h.t.Helper()
	for _, author := range authors {
		must(h.t, h.Graph.Add(h.ctx, graph.Follows, graph.Edge{From: reader, To: author}))
	}
}

func (h byHand) post(author, body string) ids.Post {
	h.t.Helper()
	receipts, err := h.Publish.Create(h.ctx, store.Draft{Author: author, Body: body})
	must(h.t, err)
	return receipts[0].Receipt.ID
}

// query is a feed.Query and its reader.
type query struct {
	Reader, Cursor     string
	Limit              int
	Touch, Strong, Top bool
}

func (h byHand) page(q query) feed.Page {
	h.t.Helper()
	page, err := h.Feed.Home(h.ctx, rig.As(q.Reader), feed.Query{Cursor: q.Cursor, Limit: q.Limit, Touch: q.Touch, Strong: q.Strong, Top: q.Top})
	must(h.t, err)
	return page
}

// firstPage is an ordinary visit.
func (h byHand) firstPage(reader string) feed.Page {
	h.t.Helper()
	return h.page(query{Reader: reader, Limit: 200, Touch: true})
}

// pushed lists the posts in a reader's log.
func (h byHand) pushed(reader string) []ids.Post {
	h.t.Helper()
	timeline, err := h.Timelines.Get(h.ctx, graph.HomeOf(h.number(reader)))
	if must(h.t, err); timeline == nil {
		h.t.Fatalf("%s has no timeline", reader)
	}
	return timeline.Entries.IDs()
}

func (h byHand) bodies(items []store.Item) (bodies []string) {
	for _, e := range entriesOf(h.t, items) {
		bodies = append(bodies, e.Body)
	}
	return bodies
}

// home is the bodies on a reader's first page.
func (h byHand) home(reader string) []string {
	h.t.Helper()
	return h.bodies(h.firstPage(reader).Items)
}
