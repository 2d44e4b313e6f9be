// Package redisconn connects to a standalone, Sentinel or Cluster Redis, and keeps Fanline off any
// server that it must not use: a replica, a version that is too old, or another installation's.
package redisconn

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

var errReplaced = errors.New("the address now leads to another server")

// Client follows a URL to whatever it leads to now.
//
// An address can move to another server while connections to the last one stay open, and a pool
// would then mix the two. So a pool is tied to the first server that it reaches. As soon as any
// connection finds something else there, the whole pool is closed, blocked commands included, and a
// new one takes over. That is also how one node's URL becomes a Cluster client, however late the
// node first answers.
//
// Client carries commands, plain pipelines and Subscribe, but no MULTI transactions.
type Client struct {
	// This has no connections. Its hook forwards every command to the current pool.
	redis.UniversalClient

	address   address
	onConnect func(Server)
	// subscriber is never replaced, because asynq panics if its subscription is closed.
	subscriber redis.UniversalClient
	barred     atomic.Pointer[error] // set by a Lease, and returned for every command

	pool   atomic.Pointer[pool]
	mu     sync.Mutex // orders replacing the pool with closing it
	closed bool
}

// pool is the connections to one server, or to one Cluster.
type pool struct {
	redis.UniversalClient
	topology topology
	runID    atomic.Pointer[string] // of the one server; nil until it has been reached
	routes   routes                 // of a Cluster
}

// Open makes a client, without connecting. onConnect, unless nil, is told where each new connection
// leads before anything is sent on it.
func Open(rawURL string, onConnect func(Server)) (*Client, error) {
	address, err := parseAddress(rawURL)
	if err != nil {
		return nil, err
	}
	c := &Client{address: address, onConnect: onConnect}
	first, err := c.newPool(address.topology)
	if err != nil {
		return nil, err
	}
	c.pool.Store(first)
	if c.subscriber, err = address.open(address.topology, nil); err != nil {
		return nil, errors.Join(err, first.Close())
	}
	c.UniversalClient = redis.NewClient(&redis.Options{Protocol: 2})
	c.AddHook(forwarder{c})
	return c, nil
}

// Current returns the *redis.Client or *redis.ClusterClient now in use, for one brief task.
func (c *Client) Current() redis.UniversalClient { return c.pool.Load().UniversalClient }

// Subscribe listens on channels until the subscription or the client is closed.
func (c *Client) Subscribe(ctx context.Context, channels ...string) *redis.PubSub {
	return c.subscriber.Subscribe(ctx, channels...)
}

// Close releases the connections.
func (c *Client) Close() error {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	return errors.Join(c.pool.Load().Close(), c.subscriber.Close(), c.UniversalClient.Close())
}

func (c *Client) newPool(topology topology) (p *pool, err error) {
	p = &pool{topology: topology}
	p.UniversalClient, err = c.address.open(topology, func(ctx context.Context, conn *redis.Conn) error {
		server, err := describe(conn.InfoMap(ctx))
		if err != nil {
			return err
		}
		if c.onConnect != nil {
			c.onConnect(server)
		}
		return c.admit(p, server)
	})
	if client, clustered := p.UniversalClient.(*redis.ClusterClient); clustered {
		client.OnNewNode(p.routes.watch)
	}
	return p, err
}

// admit returns nil if p may talk to server. Otherwise, if p could hold connections that lead
// elsewhere, it is replaced.
func (c *Client) admit(p *pool, server Server) error {
	refusal := checkVersion(server.Version)
	switch {
	case p.topology == cluster: // its replicas redirect every command, and its client follows them
		return refusal
	case refusal == nil && server.Clustered && p.topology == standalone:
		return c.replace(p, cluster, errReplaced)
	case refusal == nil && server.Replica:
		refusal = errReplica
	}
	if refusal == nil {
		p.runID.CompareAndSwap(nil, &server.RunID)
		if *p.runID.Load() == server.RunID {
			return nil
		}
		refusal = errReplaced
	}
	if p.runID.Load() == nil {
		return refusal
	}
	return c.replace(p, p.topology, refusal)
}

// replace retires old, unless that has been done, and returns cause.
func (c *Client) replace(old *pool, topology topology, cause error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || c.pool.Load() != old {
		return cause
	}
	next, err := c.newPool(topology)
	if err != nil {
		return err
	}
	c.pool.Store(next)
	go old.Close() //nolint:errcheck // only releases; apart, since the caller may be inside old
	return cause
}

// use runs fn on the current pool, and once more if it failed while that pool was being replaced.
// Every command that Fanline sends is safe to repeat.
func (c *Client) use(fn func(*pool) error) error {
	p := c.pool.Load()
	err := fn(p)
	if next := c.pool.Load(); err != nil && next != p {
		return fn(next)
	}
	return err
}

// useUnlessBarred is use for everything but the lease itself.
func (c *Client) useUnlessBarred(fn func(*pool) error) error {
	if reason := c.barred.Load(); reason != nil {
		return *reason
	}
	return c.use(fn)
}

// forwarder is the hook that sends a Client's commands to its pool.
type forwarder struct{ client *Client }

func (forwarder) DialHook(redis.DialHook) redis.DialHook {
	return func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("this Redis client cannot lend a connection")
	}
}

func (f forwarder) ProcessHook(redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		return f.client.useUnlessBarred(func(p *pool) error {
			cmd.SetErr(nil)
			return p.Process(ctx, cmd)
		})
	}
}

func (f forwarder) ProcessPipelineHook(redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		sent := false
		err := f.client.useUnlessBarred(func(p *pool) error {
			sent = true
			pipe := p.Pipeline()
			for _, cmd := range cmds {
				cmd.SetErr(nil)
				_ = pipe.Process(ctx, cmd) // only queues it
			}
			_, err := pipe.Exec(ctx)
			return err
		})
		if !sent {
			for _, cmd := range cmds {
				cmd.SetErr(err)
			}
		}
		return err
	}
}
