package redisconn

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

// oldestMajor is the oldest major version of Redis that Fanline runs on. Every Valkey reports a later one.
const oldestMajor = 7

// Tags is how many hash tags, {0} upwards, keys are spread over on a Cluster.
const Tags = 128

var errReplica = errors.New("the server is not a primary")

// Server is what a Redis server says of itself. A field that its INFO lacks is zero.
type Server struct {
	Version       string
	RunID         string // new at each start
	ReplicationID string // new whenever its data may have gone back in time
	Replica       bool
	Clustered     bool
}

// describe takes a plain INFO, since a Redis that is too old rejects a list of sections.
func describe(info *redis.InfoCmd) (Server, error) {
	return Server{
		Version:       info.Item("Server", "redis_version"),
		RunID:         info.Item("Server", "run_id"),
		ReplicationID: info.Item("Replication", "master_replid"),
		Replica:       info.Item("Replication", "role") == "slave",
		Clustered:     info.Item("Cluster", "cluster_enabled") == "1",
	}, info.Err()
}

// VersionError refuses a server that is too old.
type VersionError struct{ Found string }

func (e VersionError) Error() string {
	return fmt.Sprintf("the server is Redis %s, and Fanline needs Redis %d.0 or later, or Valkey; "+
		"get one from https://redis.io/downloads or https://valkey.io/download", e.Found, oldestMajor)
}

// checkVersion lets pass a server that gives no version.
func checkVersion(version string) error {
	first, _, _ := strings.Cut(version, ".")
	if major, err := strconv.Atoi(first); err == nil && major < oldestMajor {
		return VersionError{version}
	}
	return nil
}

// Primaries is the servers that a Client's keys go to.
type Primaries struct {
	Servers []Server
	DB      int

	client       *Client
	pool         *pool
	routeChanges int64 // before they were asked
}

// Usable reports whether the client still sends its commands where it did when asked.
func (p Primaries) Usable() bool {
	return p.client.pool.Load() == p.pool && p.pool.routes.changes.Load() == p.routeChanges && p.client.barred.Load() == nil
}

// Primaries asks each primary to describe itself. A server says nothing to its open connections
// when it is demoted, so calling this regularly is what moves a Client on after a planned failover.
func (c *Client) Primaries(ctx context.Context) (found Primaries, err error) {
	err = c.useUnlessBarred(func(p *pool) error {
		found, err = c.primaries(ctx, p)
		return err
	})
	return found, err
}

func (c *Client) primaries(ctx context.Context, p *pool) (Primaries, error) {
	var mu sync.Mutex
	found := Primaries{client: c, pool: p, routeChanges: p.routes.changes.Load()}
	err := p.eachPrimary(ctx, func(ctx context.Context, node *redis.Client) error {
		server, err := describe(node.InfoMap(ctx))
		if err != nil {
			return err
		}
		if err := c.admit(p, server); err != nil {
			return err
		}
		if server.Replica { // of a Cluster, whose client has yet to be redirected
			return errReplica
		}
		mu.Lock()
		defer mu.Unlock()
		found.Servers, found.DB = append(found.Servers, server), node.Options().DB
		return nil
	})
	return found, err
}

// EachPrimary calls fn for every primary that holds one of the Tags, concurrently on a Cluster.
func (c *Client) EachPrimary(ctx context.Context, fn func(context.Context, *redis.Client) error) error {
	return c.useUnlessBarred(func(p *pool) error { return p.eachPrimary(ctx, fn) })
}

func (p *pool) eachPrimary(ctx context.Context, fn func(context.Context, *redis.Client) error) error {
	switch client := p.UniversalClient.(type) {
	case *redis.ClusterClient:
		nodes, err := clusterPrimaries(ctx, client)
		if err != nil {
			return err
		}
		p.routes.expect(nodes)
		var group errgroup.Group
		for node := range nodes {
			group.Go(func() error { return fn(ctx, node) })
		}
		return group.Wait()
	case *redis.Client:
		return fn(ctx, client)
	}
	return fmt.Errorf("unsupported Redis client %T", p.UniversalClient)
}

// clusterPrimaries asks where keys go. The Cluster's own list keeps a dead primary, long after its
// replica has taken over, so that is used only to bring the client up to date.
func clusterPrimaries(ctx context.Context, client *redis.ClusterClient) (map[*redis.Client]bool, error) {
	if err := client.ForEachMaster(ctx, func(context.Context, *redis.Client) error { return nil }); err != nil {
		return nil, err
	}
	nodes := map[*redis.Client]bool{}
	for tag := range Tags {
		node, err := client.MasterForKey(ctx, strconv.Itoa(tag))
		if err != nil {
			return nil, err
		}
		nodes[node] = true
	}
	return nodes, nil
}
