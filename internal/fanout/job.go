// Package fanout delivers posts to followers' timelines.
//
// Postgres holds what is owed. A post enters the outbox in the commit that stores it. A
// Dispatcher moves it, a range of followers at a time, into chunks and queues a job for each.
// A Worker appends to the range's timelines and deletes the chunk. The queue is only a messenger:
// a chunk whose job is lost is queued again.
package fanout

import (
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/hibiken/asynq"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/tracing"
)

// Queue is the name of an asynq queue.
type Queue string

// The queues. Each has its own dispatch loop and worker slots, so neither waits for the other.
const (
	Small Queue = "fanout-small"
	Large Queue = "fanout-large"
)

// Queues lists every queue.
var Queues = []Queue{Small, Large}

// QueueFor returns the queue of a large author, or of a small one.
func QueueFor(large bool) Queue {
	if large {
		return Large
	}
	return Small
}

// TaskType names the job and the version of its payload.
const TaskType = "fanout:chunk:v1"

// Job asks for posts to be appended to the timelines of a range of their author's followers.
// Running it again, late or out of order changes no feed.
type Job struct {
	Chunk int64      `json:"chunk"`
	Posts []ids.Post `json:"posts"`
	graph.Range
	Since   ids.Post `json:"since"` // when the oldest of the posts was accepted
	Attempt int      `json:"-"`
	Trace   string   `json:"-"`
}

// Numbers are strings in a payload because asynqmon shows it through JavaScript, which would round them.
var payloadFormat = json.StringifyNumbers(true)

func (j *Job) taskID() string { return fmt.Sprintf("%d-%d", j.Chunk, j.Attempt) }

// Task returns the job as asynq carries it. It is never retried there: re-driving does that.
func (j *Job) Task(queue Queue) (*asynq.Task, error) {
	payload, err := json.Marshal(j, payloadFormat)
	var headers map[string]string
	if j.Trace != "" {
		headers = map[string]string{tracing.Header: j.Trace}
	}
	return asynq.NewTaskWithHeaders(TaskType, payload, headers,
		asynq.Queue(string(queue)), asynq.TaskID(j.taskID()), asynq.MaxRetry(0), asynq.Timeout(2*deliveryTimeout)), err
}

// ParseJob reads a task's payload.
func ParseJob(payload []byte) (*Job, error) {
	var job Job
	if err := json.Unmarshal(payload, &job, payloadFormat); err != nil {
		return nil, fmt.Errorf("read job: %w", err)
	}
	return &job, nil
}
