package queue

import (
	"net/http"

	"github.com/hibiken/asynqmon"
	"github.com/redis/go-redis/v9"
)

// Monitor serves asynqmon under root. describe words a task's payload, or reports that it cannot.
func (q *Queues) Monitor(root string, writable bool, describe func(payload []byte) (string, bool)) http.Handler {
	format := func(taskType string, payload []byte) string {
		if text, ok := describe(payload); ok && taskType == TaskType {
			return text
		}
		return asynqmon.DefaultPayloadFormatter.FormatPayload(taskType, payload)
	}
	// There is a handler for each request, since the Redis client changes with the server. It is never
	// closed: all that would do is close that client, which is not its own.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asynqmon.New(asynqmon.Options{
			RootPath:         root,
			RedisConnOpt:     borrowed{q.redis.Current()},
			PayloadFormatter: asynqmon.PayloadFormatterFunc(format),
			ReadOnly:         !writable,
		}).ServeHTTP(w, r)
	})
}

// borrowed hands over the client unwrapped, as asynqmon tells Cluster from the rest by its type.
type borrowed struct{ client redis.UniversalClient }

func (b borrowed) MakeRedisClient() any { return b.client }
