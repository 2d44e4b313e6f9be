package console

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fanline/fanline/internal/fanout"
	"github.com/fanline/fanline/internal/platform/ids"
)

// describeJobs shows a task in the terms that the commands take: the author's id and the posts' ids.
func (c Console) describeJobs(payload []byte) (string, bool) {
	jobs, err := fanout.ParseJobs(payload)
	if err != nil {
		return "", false
	}
	ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	type described struct {
		Author    string     `json:"author,omitzero"`
		Posts     []ids.Post `json:"posts"`
		Followers string     `json:"followers"`
		Accepted  time.Time  `json:"accepted"`
	}
	all := make([]described, len(jobs))
	for i, job := range jobs {
		author, _ := c.Graph.Name(ctx, job.Author) // the queues stay readable without Postgres
		all[i] = described{author, job.Posts, fmt.Sprintf("numbered %d to %d", job.After+1, job.Through), job.Since.Time()}
		if job.Through == ids.MaxFeed {
			all[i].Followers = fmt.Sprintf("numbered %d and up", job.After+1)
		}
	}
	text, _ := json.Marshal(all, json.StringifyNumbers(true)) // cannot fail
	return string(text), true
}
