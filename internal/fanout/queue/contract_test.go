package queue

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

// TestAsynqContract checks what internals.go lists against the real library. After an upgrade of
// asynq, the names of the failing subtests say what has changed.
func TestAsynqContract(t *testing.T) {
	for name, check := range map[string]func(*fixture){
		"the pending key lists the waiting ids":             pendingKeyListsIDs,
		"the oldest task is at the right end":               oldestIsAtTheRight,
		"the task key is a hash":                            taskKeyIsAHash,
		"pending_since is in Unix nanoseconds":              pendingSinceIsInNanoseconds,
		"the paused key exists while paused":                pausedKeyExistsWhilePaused,
		"the queue set is what the inspector lists":         queueSetIsListed,
		"keys share one prefix and none is Fanline's":       keysShareAPrefix,
		"the dequeue script is recognised":                  dequeueIsRecognised,
		"no other script is taken for the dequeue":          onlyDequeueIsRecognised,
		"dequeues come one at a time":                       dequeuesDoNotOverlap,
		"a repeated dequeue takes the next task":            dequeueCanBeRepeated,
		"a dequeue returns nil when empty or paused":        dequeueReturnsNil,
		"a script that Redis forgot is sent again":          forgottenScriptIsResent,
		"a task id that is taken conflicts":                 takenIDConflicts,
		"a task that succeeds frees its id":                 successFreesTheID,
		"a task that fails is archived until forgotten":     failureIsArchived,
		"a task keeps its payload and trace":                taskArrivesWhole,
		"a worker's heartbeat lasts from its start to stop": heartbeatNamesTheWorker,
		"an idle worker does not spin":                      idleWorkerRests,
		"a paused worker does not spin":                     pausedWorkerRests,
		"a worker that Redis refuses does not spin":         refusedWorkerRests,
		"an idle worker does not hang on stop":              idleWorkerStops,
		"a stopping worker finishes every task it took":     busyWorkerStops,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(newFixture(t))
		})
	}
}

func pendingKeyListsIDs(f *fixture) {
	f.enqueue("a", "b")
	same(f, Small.pendingKey(), []string{"a", "b"}, slices.Sorted(slices.Values(f.pending())))
}

func oldestIsAtTheRight(f *fixture) {
	f.enqueue("old", "new")
	same(f, Small.pendingKey(), []string{"new", "old"}, f.pending())
}

func taskKeyIsAHash(f *fixture) {
	f.enqueue("a")
	same(f, "the type of "+Small.taskKey("a"), "hash", f.redis.Type(f.Context(), Small.taskKey("a")).Val())
}

func pendingSinceIsInNanoseconds(f *fixture) {
	before := time.Now().UnixNano()
	f.enqueue("a")
	after := time.Now().UnixNano()
	since, err := f.redis.HGet(f.Context(), Small.taskKey("a"), pendingSinceField).Int64()
	if err != nil || since < before || since > after {
		f.Errorf("%s is %d (%v), want from %d to %d", pendingSinceField, since, err, before, after)
	}
}

func pausedKeyExistsWhilePaused(f *fixture) {
	f.pause()
	same(f, Small.pausedKey()+" exists when paused", true, f.exists(Small.pausedKey()))
	f.must(f.queues.inspector.UnpauseQueue(string(Small)))
	same(f, Small.pausedKey()+" exists when resumed", false, f.exists(Small.pausedKey()))
}

func queueSetIsListed(f *fixture) {
	f.must(f.queues.Register(f.Context(), Large))
	listed, err := f.queues.inspector.Queues()
	f.must(err)
	same(f, "the inspector's queues", []string{string(Large)}, listed)
}

func keysShareAPrefix(f *fixture) {
	f.runMixedTasks()
	keys, err := f.redis.Keys(f.Context(), "*").Result()
	f.must(err)
	for _, key := range keys {
		if !strings.HasPrefix(key, "asynq:") || slices.Contains([]string{deliveriesKey, leaseKey, Small.key("probe")}, key) {
			f.Errorf("asynq uses the key %q", key)
		}
	}
}

func dequeueIsRecognised(f *fixture) { f.captureDequeue() }

func onlyDequeueIsRecognised(f *fixture) {
	scripts := map[string]bool{}
	for _, call := range f.runMixedTasks().dequeues() {
		scripts[call.SHA] = true
	}
	same(f, "the number of scripts that isDequeue accepts", 1, len(scripts))
}

func dequeuesDoNotOverlap(f *fixture) {
	watched := f.runMixedTasks()
	same(f, "any dequeue was seen", true, len(watched.dequeues()) > 0)
	same(f, "two dequeues overlapped", false, watched.overlapped.Load())
}

func dequeueCanBeRepeated(f *fixture) {
	dequeue := f.captureDequeue()
	ids := []string{"first-task", "second-task"}
	f.enqueue(ids...)
	for i, id := range ids {
		message, err := dequeue()
		if err != nil || !strings.Contains(message, id) {
			f.Fatalf("got %q (%v), want the message of %s", message, err, id)
		}
		same(f, "the state of "+id, asynq.TaskStateActive, f.state(id))
		same(f, "tasks left", len(ids)-1-i, len(f.pending()))
	}
}

func dequeueReturnsNil(f *fixture) {
	dequeue := f.captureDequeue()
	if message, err := dequeue(); !errors.Is(err, redis.Nil) {
		f.Errorf("an empty queue gave %q (%v)", message, err)
	}
	f.enqueue("a")
	f.pause()
	if message, err := dequeue(); !errors.Is(err, redis.Nil) {
		f.Errorf("a paused queue gave %q (%v)", message, err)
	}
}

func forgottenScriptIsResent(f *fixture) {
	f.startWarmWorker()
	f.must(f.redis.ScriptFlush(f.Context()).Err())
	f.enqueue("a")
	f.awaitState("a", gone)
}

func takenIDConflicts(f *fixture) {
	f.enqueue("a", "a") // Enqueue takes the conflict for success
	waiting, err := f.queues.inspector.ListPendingTasks(string(Small))
	f.must(err)
	same(f, "waiting tasks", 1, len(waiting))
}

func successFreesTheID(f *fixture) {
	var runs atomic.Int64
	f.startWorker(func(context.Context, Task) error {
		runs.Add(1)
		return nil
	})
	for range 2 {
		f.enqueue("a")
		f.awaitState("a", gone)
	}
	same(f, "runs", 2, runs.Load())
}

func failureIsArchived(f *fixture) {
	f.startWorker(func(context.Context, Task) error { return errors.New("failed") })
	f.enqueue("a")
	f.awaitState("a", asynq.TaskStateArchived)
	f.queues.Forget(Small, "a")
	same(f, "the state after Forget", gone, f.state("a"))
}

func taskArrivesWhole(f *fixture) {
	var got atomic.Pointer[Task]
	f.startWorker(func(_ context.Context, task Task) error {
		got.Store(&task)
		return nil
	})
	f.must(f.queues.Enqueue(f.Context(), Small, Task{ID: "a", Payload: []byte{0, 0xff}, Trace: "parent"}))
	f.awaitState("a", gone)
	same(f, "the task", &Task{Payload: []byte{0, 0xff}, Trace: "parent"}, got.Load())
}

func heartbeatNamesTheWorker(f *fixture) {
	workers := func() []string {
		fleet, err := f.queues.Fleet(f.Context())
		f.must(err)
		return fleet.Workers
	}
	host, err := os.Hostname()
	f.must(err)
	w := f.startWarmWorker()
	f.await("a heartbeat", func() bool { return len(workers()) > 0 })
	same(f, "workers", []string{fmt.Sprintf("%s:%d", host, os.Getpid())}, workers())
	w.stop()
	f.await("the worker to stop", w.stopped)
	same(f, "workers after the stop", nil, workers()) // which also shows that the client is still open
}

func idleWorkerRests(f *fixture) {
	f.startWarmWorker()
	f.expectRest()
}

func pausedWorkerRests(f *fixture) {
	f.startWarmWorker()
	f.pause()
	f.enqueue("a")
	f.expectRest()
	f.must(f.queues.inspector.UnpauseQueue(string(Small)))
	f.awaitState("a", gone)
}

func refusedWorkerRests(f *fixture) {
	f.startWarmWorker()
	f.must(f.redis.Do(f.Context(), "ACL", "SETUSER", "default", "-evalsha", "-eval", "-blmove").Err())
	f.expectRest()
	f.must(f.redis.Do(f.Context(), "ACL", "SETUSER", "default", "+@all").Err())
	f.enqueue("a")
	f.awaitState("a", gone)
}

func idleWorkerStops(f *fixture) {
	w := f.startWarmWorker()
	w.stop()
	f.await("the worker to stop", w.stopped)
}

func busyWorkerStops(f *fixture) {
	const tasks = 10 * slots
	for i := range tasks {
		f.enqueue(fmt.Sprint(i))
	}
	var started atomic.Int64
	release, releaseAll := context.WithCancel(f.Context())
	defer releaseAll()
	w := f.startWorker(func(context.Context, Task) error {
		started.Add(1)
		<-release.Done()
		return nil
	})
	f.await("every slot to be busy", func() bool { return started.Load() == slots })
	w.stop()
	releaseAll()
	f.await("the worker to stop", w.stopped)

	var finished int64
	for i := range tasks {
		switch state := f.state(fmt.Sprint(i)); state {
		case gone:
			finished++
		case asynq.TaskStatePending:
		default:
			f.Errorf("task %d was left %s", i, state)
		}
	}
	same(f, "tasks finished", started.Load(), finished)
}
