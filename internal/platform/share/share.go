// Package share divides a process's resources among holders, so that none can use up what the
// others need.
//
// A holder first queues for its own share, behind nobody but itself, and only then for the total.
// The queue for the total therefore has at most one share from each holder, however many calls
// that holder makes, and a refusal says whose fault it is: fault.TooMany at the share, and
// fault.Busy at the total.
package share

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/fanline/fanline/internal/platform/fault"
)

// Limit is an amount of a resource, and how long to queue for it. The zero Limit is no limit.
type Limit struct {
	Most    int64
	Wait    time.Duration
	Refusal string // shown to whoever does not get it
}

// Pool is one resource. It is safe for concurrent use.
type Pool struct {
	each, total Limit
	free        *semaphore.Weighted // nil if the total has no limit

	mu       sync.Mutex
	accounts map[Holder]*account // only of those who hold or await something
}

// account is one holder's share.
type account struct {
	holder Holder
	free   *semaphore.Weighted
	calls  int // that hold or await a part of it; guarded by Pool.mu
}

// NewPool returns a Pool with a limit for each holder, and one for all together.
func NewPool(each, total Limit) *Pool {
	p := &Pool{each: each, total: total, accounts: map[Holder]*account{}}
	if total != (Limit{}) {
		p.free = semaphore.NewWeighted(total.Most)
	}
	return p
}

// Hold is an amount taken from a Pool. The zero Hold is nothing.
type Hold struct {
	pool             *Pool
	account          *account
	ofShare, ofTotal int64
}

// Take waits for an amount of the resource, which the caller must Release. An amount larger than
// a limit counts as the whole of that limit, so it is granted, but alone.
func (p *Pool) Take(ctx context.Context, holder Holder, amount int64) (_ Hold, err error) {
	hold := Hold{pool: p}
	if holder != (Holder{}) && p.each != (Limit{}) {
		hold.account = p.open(holder)
		hold.ofShare, err = p.each.acquire(ctx, hold.account.free, amount, fault.TooMany)
	}
	if err == nil && p.free != nil {
		hold.ofTotal, err = p.total.acquire(ctx, p.free, amount, fault.Busy)
	}
	if err != nil {
		hold.Release()
	}
	return hold, err
}

// acquire returns how much it took from free.
func (l Limit) acquire(ctx context.Context, free *semaphore.Weighted, amount int64, refusal fault.Kind) (int64, error) {
	amount = min(amount, max(l.Most, 1)) // a limit of 0 admits nobody
	if free.TryAcquire(amount) {
		return amount, nil
	}
	wait, cancel := context.WithTimeout(ctx, l.Wait)
	defer cancel()
	switch err := free.Acquire(wait, amount); {
	case err == nil:
		return amount, nil
	case errors.Is(err, context.Canceled):
		return 0, err
	}
	return 0, fault.New(refusal, "", "%s", l.Refusal)
}

// Release gives the amount back. Calling it again does nothing.
func (h *Hold) Release() {
	if h.ofTotal > 0 {
		h.pool.free.Release(h.ofTotal)
	}
	if h.account != nil {
		h.account.free.Release(h.ofShare)
		h.pool.close(h.account)
	}
	*h = Hold{}
}

func (p *Pool) open(holder Holder) *account {
	p.mu.Lock()
	defer p.mu.Unlock()
	a := p.accounts[holder]
	if a == nil {
		a = &account{holder: holder, free: semaphore.NewWeighted(p.each.Most)}
		p.accounts[holder] = a
	}
	a.calls++
	return a
}

func (p *Pool) close(a *account) {
	p.mu.Lock()
	defer p.mu.Unlock()
	a.calls--
	if a.calls == 0 {
		delete(p.accounts, a.holder)
	}
}
