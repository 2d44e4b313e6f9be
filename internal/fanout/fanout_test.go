package fanout_test

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"go.opentelemetry.io/otel"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/fanout"
	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// manual is a system whose dispatching and delivering the test does itself.
type manual struct {
	*app.System
	t *testing.T
}

func newManual(t *testing.T, tune func(*config.Config)) manual {
	t.Parallel()
	return manual{rig.New(t, func(c *config.Config) { c.ChunkSize, c.AuthorRate = 2, 0 }, tune).Open(), t}
}

func (m manual) home(reader string) []store.Item {
	page, err := m.Feed.Home(m.t.Context(), rig.As(reader), feed.Query{Limit: 200, Touch: true})
	rig.Must(m.t, err)
	return page.Items
}

// audience gives the author n warm followers.
func (m manual) audience(author string, n int) (readers []string) {
	for i := range n {
		readers = append(readers, fmt.Sprint(author, i))
		rig.Must(m.t, m.Graph.Add(m.t.Context(), graph.Follows, graph.Edge{From: readers[i], To: author}))
		m.home(readers[i])
	}
	return readers
}

func (m manual) post(author string, n int) {
	_, err := m.Publish.Create(m.t.Context(), slices.Repeat([]store.Draft{{Author: author, Body: "x"}}, n)...)
	rig.Must(m.t, err)
}

func (m manual) dispatch(name queue.Name) int {
	pass, err := m.Fanout.Dispatcher(name).Dispatch(m.t.Context())
	rig.Must(m.t, err)
	return pass.Jobs
}

// take empties the queue and returns its jobs.
func (m manual) take(name queue.Name) (jobs []*fanout.Job) {
	inspector := asynq.NewInspectorFromRedisClient(m.QueueRedis)
	tasks, err := inspector.ListPendingTasks(string(name), asynq.PageSize(1000))
	rig.Must(m.t, err)
	for _, task := range tasks {
		bundled, err := fanout.ParseJobs(task.Payload)
		rig.Must(m.t, err)
		jobs = append(jobs, bundled...)
	}
	_, err = inspector.DeleteAllPendingTasks(string(name))
	rig.Must(m.t, err)
	return jobs
}

func (m manual) deliver(jobs ...*fanout.Job) {
	for _, job := range jobs {
		rig.Must(m.t, m.Fanout.NewDeliverer(queue.Small).Deliver(m.t.Context(), job))
	}
}

func (m manual) backlog() fanout.Backlog {
	backlogs, err := m.Fanout.Backlogs(m.t.Context())
	rig.Must(m.t, err)
	return backlogs[0]
}

func (m manual) expect(what string, got, want int) {
	m.t.Helper()
	if got != want {
		m.t.Errorf("%s: got %d, want %d", what, got, want)
	}
}

func TestJobsRunTwiceOrOutOfOrderChangeNoFeed(t *testing.T) {
	m := newManual(t, func(*config.Config) {})
	readers := m.audience("ana", 5)
	rig.Must(t, m.Graph.Add(t.Context(), graph.Follows, graph.Edge{From: "inactive", To: "ana"}))
	for range 3 {
		m.post("ana", 1)
		m.expect("jobs for five active followers", m.dispatch(queue.Small), 3)
	}
	jobs := m.take(queue.Small)
	slices.Reverse(jobs)
	m.deliver(jobs[0], jobs[0], jobs[0])
	m.expect("pending after one chunk ran three times", int(m.backlog().PendingPosts), 3)
	m.expect("posts before their jobs ran", len(m.home(readers[0]))+len(m.home(readers[2]))+len(m.home(readers[4])), 1)
	m.deliver(slices.Concat(jobs, jobs)...)
	m.expect("pending at the end", int(m.backlog().PendingPosts), 0)
	for _, reader := range readers {
		home := m.home(reader)
		if len(home) != 3 || home[0].ID <= home[1].ID || home[1].ID <= home[2].ID {
			t.Errorf("%s has %v, want three posts, newest first", reader, home)
		}
	}
}

func TestLargeAuthorsUseTheirOwnQueue(t *testing.T) {
	m := newManual(t, func(c *config.Config) { c.LargeAbove = 2 })
	m.audience("small", 2)
	m.audience("large", 3)
	m.post("small", 1)
	m.post("large", 1)
	m.expect("small jobs", m.dispatch(queue.Small), 1)
	m.expect("large jobs", m.dispatch(queue.Large), 2)
}

func TestABacklogWaitsInPostgresAndLetsOthersPass(t *testing.T) {
	m := newManual(t, func(c *config.Config) { c.QueueDepth = 3 })
	readers := m.audience("busy", 10)
	m.audience("other", 1)
	m.post("busy", 100)
	m.expect("jobs up to the depth", m.dispatch(queue.Small), 3)
	m.expect("jobs beyond the depth", m.dispatch(queue.Small), 0)
	m.post("other", 1)
	m.expect("another author's jobs", m.dispatch(queue.Small), 1)
	for more := true; more; more = m.dispatch(queue.Small) > 0 {
		m.deliver(m.take(queue.Small)...)
	}
	m.expect("pending", int(m.backlog().PendingPosts), 0)
	for _, reader := range readers {
		m.expect(reader, len(m.home(reader)), 100)
	}
}

func TestAThrottledAuthorDelaysNobodyAndLosesNothing(t *testing.T) {
	m := newManual(t, func(*config.Config) {})
	readers := m.audience("loud", 6)
	m.audience("other", 6)
	loud, err := m.Graph.User(t.Context(), "loud")
	rig.Must(t, err)
	rig.Must(t, m.Policy.OverrideRate(t.Context(), loud.Number, 1, time.Hour))
	m.post("loud", 2)
	m.expect("the burst", m.dispatch(queue.Small), 1)
	m.post("other", 1)
	m.expect("the other author's jobs", m.dispatch(queue.Small), 3)
	m.deliver(m.take(queue.Small)...)
	m.expect("pending", int(m.backlog().PendingPosts), 2)

	rig.Must(t, m.Policy.OverrideRate(t.Context(), loud.Number, 0, 0))
	for m.dispatch(queue.Small) > 0 {
		m.deliver(m.take(queue.Small)...)
	}
	for _, reader := range readers {
		m.expect(reader, len(m.home(reader)), 2)
	}
}

func TestRedriveQueuesOnlyWhatWasLost(t *testing.T) {
	m := newManual(t, func(*config.Config) {})
	readers := m.audience("ana", 4)
	redrive := func() { rig.Must(t, m.Fanout.Dispatcher(queue.Small).Redrive(t.Context(), time.Minute)) }
	age := func() { // an hour passes for the chunks and for the jobs still queued
		_, err := m.DB.Exec(t.Context(), "UPDATE chunks SET queued_at = queued_at - interval '1 hour'")
		rig.Must(t, err)
		for _, key := range m.QueueRedis.Keys(t.Context(), "asynq:*:t:*").Val() {
			rig.Must(t, m.QueueRedis.HIncrBy(t.Context(), key, "pending_since", -int64(time.Hour)).Err())
		}
	}
	m.post("ana", 1)
	m.dispatch(queue.Small)
	age()
	redrive()
	m.expect("jobs in a slow but healthy queue", len(m.take(queue.Small)), 2)
	for range 3 {
		redrive()
		redrive()
		m.expect("jobs queued again", len(m.take(queue.Small)), 2)
		age()
	}
	m.expect("failing chunks", int(m.backlog().FailingChunks), 2)

	m.post("ana", 1)
	m.expect("jobs behind the failing ones", m.dispatch(queue.Small), 2)
	m.deliver(m.take(queue.Small)...)
	redrive()
	m.deliver(m.take(queue.Small)...)
	m.expect("posts", len(m.home(readers[3])), 2)
	m.expect("pending", int(m.backlog().PendingPosts), 0)
}

// A process can install a tracer provider only once.
var recordedSpans = sync.OnceValue(func() *tracetest.SpanRecorder {
	spans := tracetest.NewSpanRecorder()
	otel.SetTracerProvider(sdk.NewTracerProvider(sdk.WithSpanProcessor(spans)))
	return spans
})

func TestATraceRunsFromThePostToTheAppend(t *testing.T) {
	spans := recordedSpans()
	spans.Reset()
	p := rig.New(t).Start(rig.All)
	p.Follow("bo", "ana")
	p.Home("bo")
	const traceID = "0af7651916cd43dd8448eb211c80319c"
	p.Call("POST", "/v1/posts", `{"author":"ana","body":"x"}`, "Traceparent", "00-"+traceID+"-b7ad6b7169203331-01")
	testenv.Eventually(t, "the trace has both spans", func() bool {
		var names []string
		for _, span := range spans.Ended() {
			if span.SpanContext().TraceID().String() == traceID {
				names = append(names, span.Name())
			}
		}
		slices.Sort(names)
		return strings.Join(names, ", ") == "POST /v1/posts, append to timelines"
	})
}

func TestAStoppingWorkerStrandsNoTask(t *testing.T) {
	t.Parallel()
	r := rig.New(t, func(c *config.Config) { c.ChunkSize, c.AuthorRate, c.WorkerConcurrency = 1, 0, 16 })
	m := manual{r.Open(), t}
	m.audience("ana", 20)
	inspector := asynq.NewInspectorFromRedisClient(m.QueueRedis)
	for range 3 {
		for range 12 {
			m.post("ana", 1)
			m.dispatch(queue.Small)
		}
		queued, worker := m.backlog().OpenChunks, r.Start(rig.Worker)
		testenv.Eventually(t, "the worker is busy", func() bool { return m.backlog().OpenChunks < queued })
		worker.Stop()
		info, err := inspector.GetQueueInfo(string(queue.Small))
		rig.Must(t, err)
		m.expect("tasks taken and not finished", info.Active+info.Archived, 0)
		m.expect("open chunks, against queued tasks", int(m.backlog().OpenChunks), info.Pending)
	}
}
