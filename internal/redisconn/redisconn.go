// Package redisconn opens a standalone, Sentinel or Cluster Redis from a URL.
package redisconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

// timeout is short because every caller has a way on without Redis.
const timeout = time.Second

// errUnreadable stands in for errors that could quote the password.
var errUnreadable = errors.New("cannot read the Redis URL; write it as redis://user:password@host:6379/0, with the password percent-encoded")

// OnConnect sees each new connection before it is used.
type OnConnect func(ctx context.Context, conn *redis.Conn) error

// Open makes a client, which need not be reachable yet. A master_name parameter selects Sentinel.
// Cluster is selected by an addr parameter, or by the server saying that it is part of one.
func Open(ctx context.Context, rawURL string, onConnect OnConnect) (redis.UniversalClient, error) {
	parsed, err := url.Parse(rawURL)
	if err != nil || parsed.Host == "" || parsed.Fragment != "" || strings.Contains(parsed.Path, "@") {
		return nil, errUnreadable
	}
	query, err := url.ParseQuery(parsed.RawQuery)
	if err != nil || strings.Contains(parsed.RawQuery, "@") && !query.Has("master_name") {
		return nil, errUnreadable
	}
	// One quick retry covers a stale pooled connection. Every command sent is safe to repeat.
	// Idle connections are soon retired: a pool of silent ones would cost a timeout each.
	for name, value := range map[string]string{
		"dial_timeout": timeout.String(), "read_timeout": timeout.String(), "pool_timeout": timeout.String(),
		"max_retries": "1", "dialer_retries": "1", "protocol": "2", "conn_max_idle_time": "3s",
		"disable_identity": "true", // CLIENT SETINFO would need a grant that Redis 7.0 cannot give
	} {
		query.Set(name, cmp.Or(query.Get(name), value))
	}
	parsed.RawQuery = query.Encode()

	var client redis.UniversalClient
	switch {
	case query.Has("master_name"):
		client, err = openSentinel(parsed.String(), onConnect)
	case query.Has("addr"):
		client, err = openCluster(parsed.String(), onConnect)
	default:
		client, err = openStandalone(parsed.String(), onConnect)
		if err == nil && inCluster(ctx, client) {
			_ = client.Close()
			client, err = openCluster(parsed.String(), onConnect)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("read the Redis URL: %w", err)
	}
	return client, nil
}

func inCluster(ctx context.Context, client redis.UniversalClient) bool {
	return strings.Contains(client.Info(ctx, "cluster").Val(), "cluster_enabled:1")
}

func openStandalone(rawURL string, onConnect OnConnect) (redis.UniversalClient, error) {
	opts, err := redis.ParseURL(rawURL)
	if err != nil {
		return nil, err
	}
	opts.OnConnect, opts.ContextTimeoutEnabled = onConnect, true
	return redis.NewClient(opts), nil
}

func openSentinel(rawURL string, onConnect OnConnect) (redis.UniversalClient, error) {
	opts, err := redis.ParseFailoverURL(rawURL)
	if err != nil {
		return nil, err
	}
	opts.OnConnect, opts.ContextTimeoutEnabled = onConnect, true
	return redis.NewFailoverClient(opts), nil
}

func openCluster(rawURL string, onConnect OnConnect) (redis.UniversalClient, error) {
	opts, err := redis.ParseClusterURL(rawURL)
	if err != nil {
		return nil, err
	}
	opts.OnConnect, opts.ContextTimeoutEnabled = onConnect, true
	return redis.NewClusterClient(opts), nil
}

// Tags is how many hash tags, {0} upwards, keys are spread over on a Cluster.
const Tags = 128

// EachPrimary calls fn for every primary that holds one of the Tags, concurrently on a Cluster.
func EachPrimary(ctx context.Context, client redis.UniversalClient, fn func(context.Context, *redis.Client) error) error {
	switch client := client.(type) {
	case *redis.ClusterClient:
		nodes, err := primaries(ctx, client)
		if err != nil {
			return err
		}
		var group errgroup.Group
		for node := range nodes {
			group.Go(func() error { return fn(ctx, node) })
		}
		return group.Wait()
	case *redis.Client:
		return fn(ctx, client)
	}
	return fmt.Errorf("unsupported Redis client %T", client)
}

// primaries asks where keys go. The Cluster's own list keeps a dead primary, long after its replica
// has taken over, so that is used only to bring the client up to date.
func primaries(ctx context.Context, client *redis.ClusterClient) (map[*redis.Client]bool, error) {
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
