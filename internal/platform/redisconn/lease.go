package redisconn

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/fanline/fanline/internal/platform/wake"
)

const (
	// RenewEvery is how often a running process renews its leases.
	RenewEvery = time.Second
	leaseTerm  = 3 * RenewEvery
)

// ErrTaken means that another installation holds the lease.
var ErrTaken = errors.New("another Fanline installation, on a different Postgres database, is running on this Redis database; " +
	"stop it, or give this one a Redis server or database number of its own")

// Lease keeps two installations off one Redis database, where they would take each other's jobs and
// overwrite each other's timelines. Every running process renews it in its installation's name.
// While it is another's, the Client refuses all commands.
//
// Redis can lose the key, and a newcomer may then be first to write it. So the lease also records
// for how long it has been held, and a process that has held it for longer takes it back.
//
// Its methods must not be called concurrently.
type Lease struct {
	client *Client
	key    string

	name       string    // under which this process last held it; "" if it never has
	heldSince  time.Time // zero unless it holds it
	takenSince time.Time // zero unless another does
}

// NewLease returns the lease that is kept at key.
func NewLease(client *Client, key string) *Lease { return &Lease{client: client, key: key} }

// leaseScript returns 1 if the lease is the caller's to use, and 0 if it is another's.
//
//	KEYS[1]  the lease, whose value is "name tenure"
//	ARGV[1]  the caller's name
//	ARGV[2]  the name under which the caller last held it
//	ARGV[3]  the caller's tenure, in milliseconds
//	ARGV[4]  the term in milliseconds, or 0 to write nothing
//
// A failed write is ignored: a full Redis must stay usable, so that it can be emptied.
var leaseScript = redis.NewScript(`
local holder, held = string.match(redis.call('GET', KEYS[1]) or '', '^(%S+) (%d+)$')
local tenure = ARGV[3]
if holder == ARGV[1] or holder == ARGV[2] then
	if tonumber(held) > tonumber(tenure) then tenure = held end
elseif holder and tonumber(held) >= tonumber(tenure) then
	return 0
end
if ARGV[4] ~= '0' then redis.pcall('SET', KEYS[1], ARGV[1] .. ' ' .. tenure, 'PX', ARGV[4]) end
return 1`)

// Check looks at the server and the lease as Renew does, but takes nothing. If the lease is
// another's, it waits to see whether that installation has only just stopped.
func (l *Lease) Check(ctx context.Context, name string) error {
	for {
		err := l.run(ctx, name, 0)
		if !errors.Is(err, ErrTaken) || l.Refuses(err) || !wake.Sleep(ctx, 100*time.Millisecond, nil) {
			return err
		}
	}
}

// Renew takes the lease or extends it, having checked the server as Primaries does. name has no
// spaces. It may differ from the last call's, and the lease then passes straight to the new name.
func (l *Lease) Renew(ctx context.Context, name string) error {
	err := l.run(ctx, name, leaseTerm)
	switch {
	case err == nil:
		l.name = name
		if l.heldSince.IsZero() {
			l.heldSince = time.Now()
		}
	case errors.Is(err, ErrTaken):
		l.heldSince = time.Time{}
	case l.name == "": // when Redis comes up, nothing may reach it ahead of the next renewal
		l.client.barred.Store(&err)
	}
	return err
}

// Refuses reports whether err, from Check or Renew, shows that the process was started on a Redis
// that it cannot use: one that is too old, or whose lease another installation keeps renewing.
// Once it has held the lease, such trouble is an outage like any other.
func (l *Lease) Refuses(err error) bool {
	_, tooOld := errors.AsType[VersionError](err)
	renewed := errors.Is(err, ErrTaken) && time.Since(l.takenSince) > leaseTerm+time.Second
	return l.name == "" && (tooOld || renewed)
}

func (l *Lease) run(ctx context.Context, name string, term time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, 2*timeout)
	defer cancel()
	var tenure time.Duration
	if !l.heldSince.IsZero() {
		tenure = time.Since(l.heldSince)
	}
	var ours bool
	err := l.client.use(func(p *pool) (err error) {
		if _, err = l.client.primaries(ctx, p); err == nil {
			ours, err = leaseScript.Run(ctx, p, []string{l.key}, name, l.name, tenure.Milliseconds(), term.Milliseconds()).Bool()
		}
		return err
	})
	if err != nil {
		return err
	}
	if ours {
		l.takenSince = time.Time{}
		l.client.barred.Store(nil)
		return nil
	}
	if l.takenSince.IsZero() {
		l.takenSince = time.Now()
	}
	l.client.barred.Store(&ErrTaken)
	return ErrTaken
}
