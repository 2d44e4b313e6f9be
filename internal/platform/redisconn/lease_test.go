package redisconn_test

import (
	"errors"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/platform/redisconn"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// process is one program's client and lease.
type process struct {
	*redisconn.Client
	lease *redisconn.Lease
	t     *testing.T
}

func start(t *testing.T, url string) process {
	client, err := redisconn.Open(url, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return process{client, redisconn.NewLease(client, "lease"), t}
}

// renew expects the same outcome of the renewal, of a command and of a pipeline.
func (p process) renew(name string, want error) {
	p.t.Helper()
	ctx := p.t.Context()
	renewal, pipe := p.lease.Renew(ctx, name), p.Pipeline()
	piped := pipe.Ping(ctx)
	_, _ = pipe.Exec(ctx)
	for _, got := range []error{renewal, p.Ping(ctx).Err(), piped.Err()} {
		if !errors.Is(got, want) {
			p.t.Fatalf("as %s: got %v, want %v", name, got, want)
		}
	}
}

func TestTheLongerHolderTakesBackALostLease(t *testing.T) {
	t.Parallel()
	url := testenv.Redis(t).URL()
	first, second := start(t, url), start(t, url)
	first.renew("first", nil)
	time.Sleep(2 * time.Millisecond) // tenure is counted in milliseconds
	first.FlushAll(t.Context())
	second.renew("second", nil)

	first.renew("first", nil)
	second.renew("second", redisconn.ErrTaken)
	if second.lease.Refuses(redisconn.ErrTaken) {
		t.Error("a process that has held the lease was told to end")
	}
}

func TestTheLeaseFollowsItsHoldersToANewName(t *testing.T) {
	t.Parallel()
	url := testenv.Redis(t).URL()
	older, younger := start(t, url), start(t, url)
	older.renew("before", nil)
	time.Sleep(2 * time.Millisecond)
	older.renew("before", nil)
	younger.renew("before", nil)

	younger.renew("after", nil)
	older.renew("after", nil)
	start(t, url).renew("after", nil)
	start(t, url).renew("before", redisconn.ErrTaken)
}

func TestAFullRedisStaysUsable(t *testing.T) {
	t.Parallel()
	start(t, testenv.Redis(t, "--maxmemory", "1").URL()).renew("first", nil)
}
