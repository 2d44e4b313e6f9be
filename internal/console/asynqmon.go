package console

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/hibiken/asynqmon"
	"github.com/redis/go-redis/v9"

	"github.com/fanline/fanline/internal/fanout"
	"github.com/fanline/fanline/internal/ids"
)

// asynqmon makes a handler for each request, since the client behind QueueRedis changes with the
// server. It is never closed: all that would do is close that client, which is not its own.
func (d Deps) asynqmon(w http.ResponseWriter, r *http.Request) {
	asynqmon.New(asynqmon.Options{
		RootPath:         "/asynqmon",
		RedisConnOpt:     borrowed{d.QueueRedis.Current()},
		PayloadFormatter: asynqmon.PayloadFormatterFunc(d.describeJob),
		ReadOnly:         !d.Config.AsynqmonWritable,
	}).ServeHTTP(w, r)
}

// borrowed hands over the client unwrapped, as asynqmon tells Cluster from the rest by its type.
type borrowed struct{ client redis.UniversalClient }

func (b borrowed) MakeRedisClient() any { return b.client }

// describeJob shows a job in the terms that the commands take: the author's id and the posts' ids.
func (d Deps) describeJob(taskType string, payload []byte) string {
	jobs, err := fanout.ParseJobs(payload)
	if err != nil || taskType != fanout.TaskType {
		return asynqmon.DefaultPayloadFormatter.FormatPayload(taskType, payload)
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
		author, _ := d.Graph.Name(ctx, job.Author) // the queues stay readable without Postgres
		all[i] = described{author, job.Posts, fmt.Sprintf("numbered %d to %d", job.After+1, job.Through), job.Since.Time()}
		if job.Through == ids.MaxUser {
			all[i].Followers = fmt.Sprintf("numbered %d and up", job.After+1)
		}
	}
	text, _ := json.Marshal(all, json.StringifyNumbers(true)) // cannot fail
	return string(text)
}
