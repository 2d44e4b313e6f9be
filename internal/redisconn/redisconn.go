// Package redisconn opens a standalone, Sentinel or Cluster Redis from a URL.
package redisconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// timeout is short because every caller has a way on without Redis.
const timeout = time.Second

// OnConnect sees each new connection before it is used.
type OnConnect func(ctx context.Context, conn *redis.Conn) error

// Open makes a client, which need not be reachable yet. A master_name parameter selects Sentinel.
// Cluster is selected by an addr parameter, or by the server saying that it is part of one.
func Open(ctx context.Context, rawURL string, onConnect OnConnect) (redis.UniversalClient, error) {
	parsed, err := url.Parse(rawURL)
	if err != nil { // its text quotes the password
		return nil, errors.New("cannot read the Redis URL; write it as redis://user:password@host:6379/0")
	}
	query := parsed.Query()
	// One quick retry covers a stale pooled connection. Every command sent is safe to repeat.
	for name, value := range map[string]string{
		"dial_timeout": timeout.String(), "read_timeout": timeout.String(), "pool_timeout": timeout.String(),
		"max_retries": "1", "dialer_retries": "1", "protocol": "2",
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
		if err == nil && strings.Contains(client.Info(ctx, "cluster").Val(), "cluster_enabled:1") {
			_ = client.Close()
			client, err = openCluster(parsed.String(), onConnect)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("read the Redis URL: %w", err)
	}
	return client, nil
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

// EachPrimary calls fn for every primary, concurrently on a Cluster.
func EachPrimary(ctx context.Context, client redis.UniversalClient, fn func(context.Context, *redis.Client) error) error {
	switch client := client.(type) {
	case *redis.ClusterClient:
		client.ReloadState(ctx) // in the background, so the next call sees a failover
		return client.ForEachMaster(ctx, fn)
	case *redis.Client:
		return fn(ctx, client)
	}
	return fmt.Errorf("unsupported Redis client %T", client)
}
