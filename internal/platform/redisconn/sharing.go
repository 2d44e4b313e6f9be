package redisconn

import (
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/fanline/fanline/internal/platform/batch"
)

// Sharing is a client whose concurrent script calls share a round trip.
type Sharing struct {
	redis.UniversalClient
	scripts batch.Batcher[Call, *redis.Cmd]
}

// Call is one run of a loaded script.
type Call struct {
	SHA  string
	Keys []string
	Args []any
}

// Share wraps client.
func Share(client redis.UniversalClient) *Sharing {
	run := func(ctx context.Context, calls []Call) ([]*redis.Cmd, error) {
		return Send(ctx, client.Pipeline(), calls), ctx.Err()
	}
	return &Sharing{client, batch.Batcher[Call, *redis.Cmd]{Run: run, Timeout: 2 * timeout, Max: 64}}
}

// EvalSha is what redis.Script runs first. After a NOSCRIPT it sends the source, unshared.
func (s *Sharing) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	cmd, err := s.scripts.Do(ctx, Call{sha, keys, args})
	if err != nil {
		return redis.NewCmdResult(nil, err)
	}
	return cmd
}

// Send adds the calls to pipe and runs it. Each result carries its own error.
func Send(ctx context.Context, pipe redis.Pipeliner, calls []Call) []*redis.Cmd {
	cmds := make([]*redis.Cmd, len(calls))
	for i, call := range calls {
		cmds[i] = pipe.EvalSha(ctx, call.SHA, call.Keys, call.Args...)
	}
	_, _ = pipe.Exec(ctx)
	return cmds
}
