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

// errUnreadable stands in for errors that could quote the password.
var errUnreadable = errors.New("cannot read the Redis URL; write it as redis://user:password@host:6379/0, with the password percent-encoded")

// defaultOptions fill in what a URL's query leaves out.
var defaultOptions = map[string]string{
	"dial_timeout": timeout.String(), "read_timeout": timeout.String(), "pool_timeout": timeout.String(),
	"protocol": "2",
	// One quick retry covers a stale pooled connection.
	"max_retries": "1", "dialer_retries": "1",
	// A pool of silent connections would cost a timeout each.
	"conn_max_idle_time": "3s",
	// Only a new connection finds out that the address has left a server that is still a primary.
	"conn_max_lifetime": "10s",
	// CLIENT SETINFO would need a grant that Redis 7.0 cannot give.
	"disable_identity": "true",
}

type topology int

const (
	standalone topology = iota
	sentinel
	cluster
)

// address is a Redis URL with the default options added.
type address struct {
	url string
	// topology is as the URL has it: master_name selects Sentinel, and addr alone selects Cluster.
	// A standalone server may yet say that it is part of a Cluster.
	topology topology
}

func parseAddress(rawURL string) (address, error) {
	parsed, err := url.Parse(rawURL)
	if err != nil || parsed.Host == "" || parsed.Fragment != "" || strings.Contains(parsed.Path, "@") {
		return address{}, errUnreadable
	}
	query, err := url.ParseQuery(parsed.RawQuery)
	if err != nil || strings.Contains(parsed.RawQuery, "@") && !query.Has("master_name") {
		return address{}, errUnreadable
	}
	for name, value := range defaultOptions {
		query.Set(name, cmp.Or(query.Get(name), value))
	}
	parsed.RawQuery = query.Encode()
	switch {
	case query.Has("master_name"):
		return address{parsed.String(), sentinel}, nil
	case query.Has("addr"):
		return address{parsed.String(), cluster}, nil
	}
	return address{parsed.String(), standalone}, nil
}

// connectHook sees each new connection to a data server before it is used, and may refuse it.
type connectHook = func(context.Context, *redis.Conn) error

func (a address) open(topology topology, onConnect connectHook) (client redis.UniversalClient, err error) {
	switch topology {
	case sentinel:
		client, err = openSentinel(a.url, onConnect)
	case cluster:
		client, err = openCluster(a.url, onConnect)
	case standalone:
		client, err = openStandalone(a.url, onConnect)
	}
	if err != nil {
		return nil, fmt.Errorf("read the Redis URL: %w", err)
	}
	return client, nil
}

func openStandalone(rawURL string, onConnect connectHook) (redis.UniversalClient, error) {
	opts, err := redis.ParseURL(rawURL)
	if err != nil {
		return nil, err
	}
	opts.OnConnect, opts.ContextTimeoutEnabled = onConnect, true
	return redis.NewClient(opts), nil
}

func openSentinel(rawURL string, onConnect connectHook) (redis.UniversalClient, error) {
	opts, err := redis.ParseFailoverURL(rawURL)
	if err != nil {
		return nil, err
	}
	opts.Dialer, opts.ContextTimeoutEnabled = nodeDialer(opts.TLSConfig, opts.DialTimeout), true
	client := redis.NewFailoverClient(opts)
	client.Options().OnConnect = onConnect // in opts, it would also run on connections to the Sentinels
	return client, nil
}

func openCluster(rawURL string, onConnect connectHook) (redis.UniversalClient, error) {
	opts, err := redis.ParseClusterURL(rawURL)
	if err != nil {
		return nil, err
	}
	opts.Dialer = nodeDialer(opts.TLSConfig, opts.DialTimeout)
	opts.OnConnect, opts.ContextTimeoutEnabled = onConnect, true
	return redis.NewClusterClient(opts), nil
}
