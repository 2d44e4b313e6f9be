// Package fanout delivers posts to followers' timelines.
//
// Postgres holds what is owed. A post enters the outbox in the commit that stores it. A
// Dispatcher moves it, a range of followers at a time, into chunks and queues a job for each.
// A Worker appends to the range's timelines and deletes the chunk. The queue is only a messenger:
// a chunk whose job is lost is queued again.
package fanout

import (
	"errors"
	"fmt"
	"slices"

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

// TaskType names the task and the version of its payload, which is a JSON array of jobs.
const TaskType = "fanout:chunk:v1"

// Job asks for posts to be appended to the timelines of a range of their author's followers.
// Running it again, late or out of order changes no feed.
type Job struct {
	Chunk int64      `json:"chunk"`
	Posts []ids.Post `json:"posts"`
	graph.Range
	Since ids.Post `json:"since"` // when the oldest of the posts was accepted

	followers, attempt int
	trace              string
}

// Numbers are strings in a payload because JavaScript tools would round them.
var payloadFormat = json.StringifyNumbers(true)

func (j *Job) taskID() string { return fmt.Sprintf("%d-%d", j.Chunk, j.attempt) }

// bundle groups neighbouring jobs into tasks of up to size followers, since for a small author
// the queue costs more than the appends. A traced job goes alone, under its own parent.
func bundle(jobs []*Job, size int) (tasks [][]*Job) {
	room := 0
	for _, job := range jobs {
		if job.followers > room || job.trace != "" {
			tasks, room = append(tasks, nil), size
		}
		tasks[len(tasks)-1] = append(tasks[len(tasks)-1], job)
		if room -= job.followers; job.trace != "" {
			room = 0
		}
	}
	return tasks
}

// newTask is never retried by asynq: re-driving does that.
func newTask(queue Queue, jobs []*Job) (*asynq.Task, error) {
	payload, err := json.Marshal(jobs, payloadFormat)
	var headers map[string]string
	if jobs[0].trace != "" {
		headers = map[string]string{tracing.Header: jobs[0].trace}
	}
	return asynq.NewTaskWithHeaders(TaskType, payload, headers,
		asynq.Queue(string(queue)), asynq.TaskID(jobs[0].taskID()), asynq.MaxRetry(0), asynq.Timeout(2*deliveryTimeout)), err
}

// ParseJobs reads a task's payload.
func ParseJobs(payload []byte) (jobs []*Job, err error) {
	if err := json.Unmarshal(payload, &jobs, payloadFormat); err != nil {
		return nil, fmt.Errorf("read jobs: %w", err)
	}
	if len(jobs) == 0 || slices.ContainsFunc(jobs, func(j *Job) bool { return j == nil || len(j.Posts) == 0 }) {
		return nil, errors.New("read jobs: one has no posts")
	}
	return jobs, nil
}
