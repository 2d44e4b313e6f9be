// Package console is what operators look at: the status of the whole system, a page that charts
// it, and asynqmon.
package console

import (
	"github.com/redis/go-redis/v9"

	"github.com/fanline/fanline/internal/httpapi"
)

// Deps is what the pages look at.
type Deps struct {
	httpapi.Deps
	QueueRedis redis.UniversalClient
}
