package fanout

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
)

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
		room -= job.followers
		if job.trace != "" {
			room = 0
		}
	}
	return tasks
}

// newTask makes a task whose payload is a JSON array of the jobs.
func newTask(jobs []*Job) (queue.Task, error) {
	payload, err := json.Marshal(jobs, payloadFormat)
	return queue.Task{ID: jobs[0].taskID(), Payload: payload, Trace: jobs[0].trace}, err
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
