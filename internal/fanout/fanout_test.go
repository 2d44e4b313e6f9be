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

	"github.com/fanline/fanline/internal/fanout"
	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// newManual has chunks of two followers, and no limit on authors' rates.
func newManual(t *testing.T, tune func(*config.Config)) rig.Manual {
	t.Parallel()
	return rig.New(t, func(c *config.Config) { c.ChunkSize, c.AuthorRate = 2, 0 }, tune).Manual()
}

func backlog(m rig.Manual) fanout.Backlog {
	backlogs, err := m.Fanout.Backlogs(m.Ctx)
	rig.Must(m.T, err)
	return backlogs[0]
}

func TestJobsRunTwiceOrOutOfOrderChangeNoFeed(t *testing.T) {
	m := newManual(t, func(*config.Config) {})
	readers := m.Crowd("ana", 5)
	rig.Must(t, m.Graph.Add(t.Context(), graph.Follows, graph.Edge{From: "inactive", To: "ana"}))
	for n := range 3 {
		m.Post("ana", fmt.Sprint(n))
		rig.Equal(t, "jobs for five active followers", m.Pass(queue.Small), 3)
	}
	jobs := m.Take()
	slices.Reverse(jobs)
	m.Deliver(jobs[0], jobs[0], jobs[0])
	rig.Equal(t, "pending after one chunk ran three times", int(backlog(m).PendingPosts), 3)
	rig.Equal(t, "posts before their jobs ran", len(m.Delivered(readers[0]))+len(m.Delivered(readers[2]))+len(m.Delivered(readers[4])), 1)
	m.Deliver(slices.Concat(jobs, jobs)...)
	rig.Equal(t, "pending at the end", int(backlog(m).PendingPosts), 0)
	for _, reader := range readers {
		rig.Equal(t, reader, m.Delivered(reader), rig.List("2", "1", "0"))
	}
}

func TestLargeAuthorsUseTheirOwnQueue(t *testing.T) {
	m := newManual(t, func(c *config.Config) { c.LargeAbove = 2 })
	m.Crowd("small", 2)
	m.Crowd("large", 3)
	m.PostBatch("small", 1)
	m.PostBatch("large", 1)
	rig.Equal(t, "small jobs", m.Pass(queue.Small), 1)
	rig.Equal(t, "large jobs", m.Pass(queue.Large), 2)
}

func TestABacklogWaitsInPostgresAndLetsOthersPass(t *testing.T) {
	m := newManual(t, func(c *config.Config) { c.QueueDepth = 3 })
	readers := m.Crowd("busy", 10)
	m.Crowd("other", 1)
	m.PostBatch("busy", 100)
	rig.Equal(t, "jobs up to the depth", m.Pass(queue.Small), 3)
	rig.Equal(t, "jobs beyond the depth", m.Pass(queue.Small), 0)
	m.PostBatch("other", 1)
	rig.Equal(t, "another author's jobs", m.Pass(queue.Small), 1)
	for more := true; more; more = m.Pass(queue.Small) > 0 {
		m.Deliver(m.Take()...)
	}
	rig.Equal(t, "pending", int(backlog(m).PendingPosts), 0)
	for _, reader := range readers {
		rig.Equal(t, reader, len(m.Delivered(reader)), 100)
	}
}

func TestAThrottledAuthorDelaysNobodyAndLosesNothing(t *testing.T) {
	m := newManual(t, func(*config.Config) {})
	readers := m.Crowd("loud", 6)
	m.Crowd("other", 6)
	loud, err := m.Graph.User(t.Context(), "loud")
	rig.Must(t, err)
	rig.Must(t, m.Policy.OverrideRate(t.Context(), loud.Number, 1, time.Hour))
	m.PostBatch("loud", 2)
	rig.Equal(t, "the burst", m.Pass(queue.Small), 1)
	m.PostBatch("other", 1)
	rig.Equal(t, "the other author's jobs", m.Pass(queue.Small), 3)
	m.Deliver(m.Take()...)
	rig.Equal(t, "pending", int(backlog(m).PendingPosts), 2)

	rig.Must(t, m.Policy.OverrideRate(t.Context(), loud.Number, 0, 0))
	for m.Pass(queue.Small) > 0 {
		m.Deliver(m.Take()...)
	}
	for _, reader := range readers {
		rig.Equal(t, reader, len(m.Delivered(reader)), 2)
	}
}

func TestRedriveQueuesOnlyWhatWasLost(t *testing.T) {
	m := newManual(t, func(*config.Config) {})
	readers := m.Crowd("ana", 4)
	redrive := func() { rig.Must(t, m.Fanout.Dispatcher(queue.Small).Redrive(t.Context(), time.Minute)) }
	age := func() { // an hour passes for the chunks and for the jobs still queued
		_, err := m.DB.Exec(t.Context(), "UPDATE chunks SET queued_at = queued_at - interval '1 hour'")
		rig.Must(t, err)
		for _, key := range m.QueueRedis.Keys(t.Context(), "asynq:*:t:*").Val() {
			rig.Must(t, m.QueueRedis.HIncrBy(t.Context(), key, "pending_since", -int64(time.Hour)).Err())
		}
	}
	m.PostBatch("ana", 1)
	m.Pass(queue.Small)
	age()
	redrive()
	rig.Equal(t, "jobs in a slow but healthy queue", len(m.Take()), 2)
	for range 3 {
		redrive()
		redrive()
		rig.Equal(t, "jobs queued again", len(m.Take()), 2)
		age()
	}
	rig.Equal(t, "failing chunks", int(backlog(m).FailingChunks), 2)

	m.PostBatch("ana", 1)
	rig.Equal(t, "jobs behind the failing ones", m.Pass(queue.Small), 2)
	m.Deliver(m.Take()...)
	redrive()
	m.Deliver(m.Take()...)
	rig.Equal(t, "posts", len(m.Delivered(readers[3])), 2)
	rig.Equal(t, "pending", int(backlog(m).PendingPosts), 0)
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
	m := r.Manual()
	m.Crowd("ana", 20)
	inspector := asynq.NewInspectorFromRedisClient(m.QueueRedis)
	for range 3 {
		for range 12 {
			m.PostBatch("ana", 1)
			m.Pass(queue.Small)
		}
		queued, worker := backlog(m).OpenChunks, r.Start(rig.Worker)
		testenv.Eventually(t, "the worker is busy", func() bool { return backlog(m).OpenChunks < queued })
		worker.Stop()
		info, err := inspector.GetQueueInfo(string(queue.Small))
		rig.Must(t, err)
		rig.Equal(t, "tasks taken and not finished", info.Active+info.Archived, 0)
		rig.Equal(t, "open chunks, against queued tasks", int(backlog(m).OpenChunks), info.Pending)
	}
}
