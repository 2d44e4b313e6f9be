package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/platform/redisconn"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

const (
	slots = 16
	// patience is less than taskTimeout, after which Work stops even if asynq never asks again.
	patience = taskTimeout / 2
	// gone is the state of a task that asynq does not know.
	gone asynq.TaskState = 0
)

// fixture is a Redis of one subtest's own. Its methods use the queue Small.
type fixture struct {
	*testing.T
	redis  *redisconn.Client
	queues *Queues
	hung   bool // a worker outlived the subtest
}

func newFixture(t *testing.T) *fixture {
	client, err := redisconn.Open(testenv.Redis(t).URL(), nil)
	if err != nil {
		t.Fatal(err)
	}
	f := &fixture{T: t, redis: client, queues: New(client)}
	t.Cleanup(func() {
		if !f.hung { // asynq panics if its client is closed under it, which would hide the results
			_ = client.Close()
		}
	})
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func same[T any](f *fixture, what string, want, got T) {
	f.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		f.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (f *fixture) await(what string, cond func() bool) {
	f.Helper()
	for deadline := time.Now().Add(patience); !cond(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up after %s waiting for %s", patience, what)
		}
	}
}

// enqueue adds tasks whose payloads are their ids.
func (f *fixture) enqueue(ids ...string) {
	f.Helper()
	for _, id := range ids {
		f.must(f.queues.Enqueue(f.Context(), Small, Task{ID: id, Payload: []byte(id)}))
	}
}

func (f *fixture) pause() {
	f.Helper()
	f.must(f.queues.inspector.PauseQueue(string(Small)))
}

func (f *fixture) pending() []string {
	f.Helper()
	ids, err := f.redis.LRange(f.Context(), Small.pendingKey(), 0, -1).Result()
	f.must(err)
	return ids
}

func (f *fixture) exists(key string) bool {
	f.Helper()
	n, err := f.redis.Exists(f.Context(), key).Result()
	f.must(err)
	return n > 0
}

// state asks through asynq's public API, so it relies on none of the assumptions.
func (f *fixture) state(id string) asynq.TaskState {
	f.Helper()
	info, err := f.queues.inspector.GetTaskInfo(string(Small), id)
	if errors.Is(err, asynq.ErrTaskNotFound) {
		return gone
	}
	f.must(err)
	return info.State
}

func (f *fixture) awaitState(id string, want asynq.TaskState) {
	f.Helper()
	f.await("task "+id+" to be done with", func() bool { return f.state(id) == want })
}

// worker is a running Queues.Work.
type worker struct {
	stop  context.CancelFunc
	ended chan struct{}
}

func (w worker) stopped() bool {
	select {
	case <-w.ended:
		return true
	default:
		return false
	}
}

func (f *fixture) startWorker(handle Handler) worker {
	ctx, stop := context.WithCancel(f.Context())
	w := worker{stop: stop, ended: make(chan struct{})}
	var err error
	go func() {
		defer close(w.ended)
		err = f.queues.Work(ctx, Small, slots, handle, zap.NewNop())
	}()
	f.Cleanup(func() {
		select {
		case <-w.ended:
			f.must(err)
		case <-time.After(2 * time.Second): // the subtests about stopping report this; the others need not wait
			f.hung = true
		}
	})
	return w
}

// startWarmWorker returns once its worker has finished a task.
func (f *fixture) startWarmWorker() worker {
	f.Helper()
	w := f.startWorker(func(context.Context, Task) error { return nil })
	f.enqueue("warm-up")
	f.awaitState("warm-up", gone)
	return w
}

// expectRest fails if Redis is kept busy. A resting worker sends a few commands in the time that
// this watches, and a spinning one thousands. A slow machine only lowers the count.
func (f *fixture) expectRest() {
	f.Helper()
	const watch, most = 500 * time.Millisecond, 100
	commands := func() (total int) {
		info := f.redis.InfoMap(f.Context(), "stats")
		f.must(info.Err())
		for _, counter := range []string{"total_commands_processed", "total_error_replies"} {
			n, err := strconv.Atoi(info.Item("Stats", counter))
			f.must(err)
			total += n
		}
		return total
	}
	before, start := commands(), time.Now()
	time.Sleep(watch)
	sent := commands() - before
	if took := time.Since(start); sent > int(most*took/watch) {
		f.Errorf("Redis got %d commands in %s", sent, took)
	}
}

// watchedClient passes everything on to Redis, and notes the calls that isDequeue accepts.
type watchedClient struct {
	redis.UniversalClient
	running    atomic.Int64
	overlapped atomic.Bool

	mu    sync.Mutex
	calls []redisconn.Call
}

func (c *watchedClient) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	if Small.isDequeue(keys) {
		if c.running.Add(1) > 1 {
			c.overlapped.Store(true)
		}
		defer c.running.Add(-1)
		c.mu.Lock()
		c.calls = append(c.calls, redisconn.Call{SHA: sha, Keys: keys, Args: args})
		c.mu.Unlock()
	}
	return c.UniversalClient.EvalSha(ctx, sha, keys, args...)
}

func (c *watchedClient) dequeues() []redisconn.Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.calls)
}

// runMixedTasks has a plain asynq server, with none of Fanline's changes, run tasks that succeed,
// one that fails and one that its shutdown hands back. It leaves the queue with none waiting.
func (f *fixture) runMixedTasks() *watchedClient {
	f.Helper()
	client := &watchedClient{UniversalClient: f.redis}
	server := asynq.NewServerFromRedisClient(client, asynq.Config{
		Queues: map[string]int{string(Small): 1}, Concurrency: slots, Logger: zap.NewNop().Sugar(),
		TaskCheckInterval: time.Millisecond, ShutdownTimeout: 50 * time.Millisecond,
	})
	f.enqueue("fails", "outlasts")
	for i := range slots {
		f.enqueue(fmt.Sprint(i))
	}
	f.must(server.Start(asynq.HandlerFunc(func(ctx context.Context, task *asynq.Task) error {
		switch string(task.Payload()) {
		case "fails":
			return errors.New("failed")
		case "outlasts":
			<-ctx.Done()
		}
		return nil
	})))
	defer server.Shutdown()
	f.awaitState("fails", asynq.TaskStateArchived)
	for i := range slots {
		f.awaitState(fmt.Sprint(i), gone)
	}
	server.Shutdown()
	f.queues.Forget(Small, "outlasts")
	return client
}

// captureDequeue returns a function that repeats the first dequeue of a real server.
func (f *fixture) captureDequeue() func() (message string, err error) {
	f.Helper()
	calls := f.runMixedTasks().dequeues()
	if len(calls) == 0 {
		f.Fatal("asynq ran tasks, but isDequeue accepted nothing that it passed to EvalSha")
	}
	return func() (string, error) {
		return f.redis.EvalSha(f.Context(), calls[0].SHA, calls[0].Keys, calls[0].Args...).Text()
	}
}
