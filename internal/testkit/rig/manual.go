package rig

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hibiken/asynq"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/fanout"
	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/store/timeline"
)

// Manual does a System's work one step at a time, at the test's word and without HTTP.
type Manual struct {
	*app.System
	T   T
	Ctx context.Context
	rig *Rig
}

// Manual opens a System in which nothing happens unless the test does it.
func (r *Rig) Manual() Manual { return r.ManualOf(r.t, r.Open()) }

// ManualOf drives a System that the caller has opened on the Rig's servers, and reports to t.
func (r *Rig) ManualOf(t T, sys *app.System) Manual { return Manual{sys, t, r.t.Context(), r} }

// Manual takes steps in the Process, beside those that its loops take.
func (p *Process) Manual() Manual { return p.rig.ManualOf(p.t, p.System) }

// Number returns a user's number, or 0 if they are unknown.
func (m Manual) Number(name string) ids.User {
	m.T.Helper()
	var number ids.User
	Must(m.T, m.DB.QueryRow(m.Ctx, "SELECT coalesce((SELECT id FROM users WHERE name = $1), 0)", name).Scan(&number))
	return number
}

// Exec runs SQL.
func (m Manual) Exec(sql string, args ...any) {
	m.T.Helper()
	_, err := m.DB.Exec(m.Ctx, sql, args...)
	Must(m.T, err)
}

// Pass makes one pass of a queue's dispatcher, and returns how many jobs it queued.
func (m Manual) Pass(name queue.Name) int {
	m.T.Helper()
	pass, err := m.Fanout.Dispatcher(name).Dispatch(m.Ctx)
	Must(m.T, err)
	return pass.Jobs
}

// Dispatch makes one pass over each queue and takes the jobs off it.
func (m Manual) Dispatch() []*fanout.Job {
	m.T.Helper()
	for _, name := range queue.Names {
		m.Pass(name)
	}
	return m.Take()
}

// Take empties the queues, and returns their jobs in an order that does not vary between runs.
func (m Manual) Take() (jobs []*fanout.Job) {
	m.T.Helper()
	inspector := asynq.NewInspectorFromRedisClient(m.QueueRedis)
	for _, name := range queue.Names {
		Must(m.T, m.QueueRedis.SAdd(m.Ctx, "asynq:queues", string(name)).Err())
		tasks, err := inspector.ListPendingTasks(string(name), asynq.PageSize(10_000))
		Must(m.T, err)
		for _, task := range tasks {
			bundled, err := fanout.ParseJobs(task.Payload)
			Must(m.T, err)
			Must(m.T, inspector.DeleteTask(string(name), task.ID))
			jobs = append(jobs, bundled...)
		}
	}
	slices.SortFunc(jobs, func(a, b *fanout.Job) int {
		return cmp.Or(slices.Compare(a.Posts, b.Posts), cmp.Compare(a.After, b.After))
	})
	return jobs
}

// Deliver runs the jobs, one after another.
func (m Manual) Deliver(jobs ...*fanout.Job) {
	m.T.Helper()
	for _, job := range jobs {
		Must(m.T, m.Fanout.NewDeliverer(queue.Small).Deliver(m.Ctx, job))
	}
}

// Pending lists the posts that some follower is still owed.
func (m Manual) Pending() []int64 {
	m.T.Helper()
	posts, err := pg.Column[int64](m.Ctx, m.DB, "SELECT post FROM outbox UNION ALL SELECT unnest(posts) FROM chunks")
	Must(m.T, err)
	return posts
}

// Drain delivers all that is owed, re-driving the chunks whose jobs were taken and never run.
func (m Manual) Drain() {
	m.T.Helper()
	for deadline := time.Now().Add(30 * time.Second); len(m.Pending()) > 0; {
		jobs := m.Dispatch()
		if len(jobs) == 0 {
			for _, name := range queue.Names {
				dispatcher := m.Fanout.Dispatcher(name)
				Must(m.T, dispatcher.Redrive(m.Ctx, 0))
			}
			jobs = m.Take()
		}
		if m.Deliver(jobs...); time.Now().After(deadline) {
			m.T.Fatalf("posts %v are never delivered", m.Pending())
		}
	}
}

// Checkpoint notes in both stores all that has happened so far. That takes two, since a note covers
// only what came before the last transaction to end.
func (m Manual) Checkpoint() {
	m.T.Helper()
	for range 2 {
		Must(m.T, m.Fanout.Checkpoint(m.Ctx, 0))
	}
}

// RunDuties runs one batch of each named duty, or of all when none is named.
func (m Manual) RunDuties(names ...string) {
	m.T.Helper()
	for _, duty := range m.Duties() {
		if len(names) == 0 || slices.Contains(names, duty.Name) {
			_, err := duty.Run(m.Ctx)
			Must(m.T, err)
		}
	}
}

// Lapse lets the reader's last visit recede, and sweeps.
func (m Manual) Lapse(reader string) {
	m.T.Helper()
	m.Exec("UPDATE users SET last_active = now() - interval '1 year' WHERE name = $1", reader)
	m.RunDuties("inactivity")
}

// SetTier holds an author in a tier, if they exist.
func (m Manual) SetTier(author string, tier graph.Tier, hold time.Duration) {
	m.T.Helper()
	if number := m.Number(author); number != 0 {
		Must(m.T, m.Policy.OverrideTier(m.Ctx, number, tier, hold))
	}
}

// Flip sets whether one follow is pushed.
func (m Manual) Flip(reader, author string, push bool) {
	m.T.Helper()
	Must(m.T, m.Graph.Flip(m.Ctx, []graph.Flip{{Follower: m.Number(reader), Author: m.Number(author), Push: push}}))
}

// Follow has the reader follow each author.
func (m Manual) Follow(reader string, authors ...string) {
	m.T.Helper()
	for _, author := range authors {
		Must(m.T, m.Graph.Add(m.Ctx, graph.Follows, graph.Edge{From: reader, To: author}))
	}
}

// Post publishes a post.
func (m Manual) Post(author, body string) ids.Post {
	m.T.Helper()
	receipts, err := m.Publish.Create(m.Ctx, store.Draft{Author: author, Body: body})
	Must(m.T, err)
	return receipts[0].Receipt.ID
}

// PostBatch publishes n posts together, with the bodies "1" to "n", and returns those, newest first.
func (m Manual) PostBatch(author string, n int) []string {
	m.T.Helper()
	bodies, drafts := make([]string, n), make([]store.Draft, n)
	for i := range drafts {
		drafts[i] = store.Draft{Author: author, Body: strconv.Itoa(i + 1)}
		bodies[n-1-i] = drafts[i].Body
	}
	_, err := m.Publish.Create(m.Ctx, drafts...)
	Must(m.T, err)
	return bodies
}

// Page reads one page of a reader's feed, and waits for any timeline that this sets building.
func (m Manual) Page(reader string, q feed.Query) feed.Page {
	m.T.Helper()
	<-m.Feed.Refilled()
	page, err := m.Feed.Home(m.Ctx, As(reader), q)
	Must(m.T, err)
	<-m.Feed.Refilled()
	return page
}

// FirstPage is an ordinary visit.
func (m Manual) FirstPage(reader string) feed.Page {
	m.T.Helper()
	return m.Page(reader, feed.Query{Limit: 200, Touch: true})
}

// Timeline returns what Redis holds of a reader's feed, or nil.
func (m Manual) Timeline(reader string) *timeline.Timeline {
	m.T.Helper()
	found, err := m.Timelines.Get(m.Ctx, graph.HomeOf(m.Number(reader)))
	Must(m.T, err)
	return found
}

// Corrupt rewrites a reader's timeline under its valid stamp.
func (m Manual) Corrupt(reader string, change func(*timeline.Timeline)) {
	m.T.Helper()
	stored, home := m.Timeline(reader), graph.HomeOf(m.Number(reader))
	old := stored.Entries
	change(stored)
	Must(m.T, m.Timelines.Fill(m.Ctx, home, old, *stored))
}

// Pushed lists the posts in a reader's timeline.
func (m Manual) Pushed(reader string) []ids.Post {
	m.T.Helper()
	found := m.Timeline(reader)
	if found == nil {
		m.T.Fatalf("%s has no timeline", reader)
	}
	return found.Entries.IDs()
}

// Bodies lists the items' bodies, as a client would get them.
func (m Manual) Bodies(items []store.Item) []string {
	m.T.Helper()
	return Page{Items: m.documents(items)}.Bodies()
}

func (m Manual) documents(items []store.Item) []store.Document {
	m.T.Helper()
	documents := make([]store.Document, len(items))
	for i, item := range items {
		Must(m.T, json.Unmarshal(item.AppendJSON(nil), &documents[i]))
	}
	return documents
}

// Import stores a post as an import does, and returns its id, or 0 if it was left out.
func (m Manual) Import(author, body string, at time.Time) ids.Post {
	m.T.Helper()
	row := store.Row{Line: 1, Draft: store.Draft{Author: author, Body: body, ExternalID: body, CreatedAt: at}}
	imported, err := m.Posts.Import(m.Ctx, func(yield func(store.Row, error) bool) { yield(row, nil) }, store.ImportOptions{
		Refused: func(_ int, reason error) { m.T.Fatal(reason) },
	})
	if Must(m.T, err); imported.Added == 0 {
		return 0
	}
	id, err := m.Posts.Find(m.Ctx, author, body)
	Must(m.T, err)
	return id
}

// Home is the bodies on a reader's first page.
func (m Manual) Home(reader string) []string {
	m.T.Helper()
	return m.Bodies(m.FirstPage(reader).Items)
}
