//go:build linux

package chaos

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/fanline/fanline/internal/dev/localdb"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

const (
	redisPassword = private + "-redis"
	timelineKeys  = "fl1:{*"
)

// node is a Redis server, the link that leads to it, and the test's own way in.
type node struct {
	*localdb.Redis
	t      *testing.T
	link   *link
	client *redis.Client
}

func startNode(t *testing.T, link *link, args ...string) *node {
	server := testenv.Redis(t, append([]string{"--requirepass", redisPassword, "--repl-diskless-sync-delay", "0"}, args...)...)
	n := &node{server, t, link, redis.NewClient(&redis.Options{Addr: server.Addr(), Password: redisPassword, Protocol: 2, DialerRetries: 1})}
	t.Cleanup(func() { _ = n.client.Close() })
	if link != nil {
		link.lead(n.Addr())
	}
	return n
}

func (n *node) linkURL() string { return "redis://:" + redisPassword + "@" + n.link.Addr().String() }

func (n *node) do(args ...any) string {
	n.t.Helper()
	reply, err := n.client.Do(context.Background(), args...).Result()
	if err != nil {
		n.t.Fatalf("%v: %v", args, err)
	}
	return fmt.Sprint(reply)
}

func (n *node) says(text string, args ...any) bool { return strings.Contains(n.do(args...), text) }
func (n *node) isInSync() bool                     { return n.says("master_link_status:up", "INFO", "replication") }

// restart also waits out the client, which remembers failed dials for a second.
func (n *node) restart() {
	rig.Must(n.t, n.Restart(n.t.Context()))
	testenv.Eventually(n.t, "Redis answers", func() bool { return n.client.Ping(n.t.Context()).Err() == nil })
}

// isPrimary is false of a server that is down.
func (n *node) isPrimary() bool {
	return strings.Contains(n.client.Info(n.t.Context(), "replication").Val(), "role:master")
}

// keys leaves out those that an old snapshot brought back to a Cluster node that no longer owns them.
func (n *node) keys(pattern string) []string {
	keys, err := n.client.Keys(n.t.Context(), pattern).Result()
	rig.Must(n.t, err)
	return slices.DeleteFunc(keys, func(key string) bool {
		return redis.HasErrorPrefix(n.client.Exists(n.t.Context(), key).Err(), "MOVED")
	})
}

func (n *node) replicate(primary *node) {
	n.do("REPLICAOF", "127.0.0.1", port(primary.Addr()))
	testenv.Eventually(n.t, "the replica is in sync", n.isInSync)
}

// handOver is a planned failover behind one address. The old primary stays up as a replica, and
// keeps its connections.
func (n *node) handOver(next *node) {
	next.replicate(n)
	testenv.Eventually(n.t, "the primary lists its replica as online", func() bool { return n.says("state=online", "INFO", "replication") })
	n.do("FAILOVER")
	testenv.Eventually(n.t, "the roles are swapped", func() bool { return next.isPrimary() && !n.isPrimary() })
	next.link = n.link
	next.link.lead(next.Addr())
}

// lag keeps the replica from hearing of writes, so that a failover loses them.
func (n *node) lag() (end func()) {
	n.do("CONFIG", "SET", "masterauth", "wrong")
	n.do("CLIENT", "KILL", "TYPE", "master")
	return func() { n.do("CONFIG", "SET", "masterauth", redisPassword) }
}

func port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

// cluster is a Redis Cluster whose nodes announce their links' addresses.
type cluster []*node

// startCluster makes the first three nodes primaries, and the rest their replicas.
func startCluster(t *testing.T, size int) (c cluster) {
	const primaries, slots = 3, 16384
	for i := range size {
		link, bus := newLink(t), port(freeAddr(t))
		n := startNode(t, link, "--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-node-timeout", "2000",
			"--cluster-announce-ip", "127.0.0.1", "--cluster-announce-port", port(link.Addr().String()), "--cluster-announce-bus-port", bus,
			"--cluster-replica-validity-factor", "0", "--cluster-allow-replica-migration", "no")
		n.do("CLUSTER", "SET-CONFIG-EPOCH", i+1)
		if i < primaries {
			n.do("CLUSTER", "ADDSLOTSRANGE", i*slots/primaries, (i+1)*slots/primaries-1)
		}
		for _, other := range c {
			other.do("CLUSTER", "MEET", "127.0.0.1", port(link.Addr().String()), bus)
		}
		c = append(c, n)
	}
	for i, replica := range c[primaries:] {
		testenv.Eventually(t, "the replica knows its primary", func() bool {
			return replica.client.ClusterReplicate(t.Context(), c[i].id()).Err() == nil
		})
	}
	c.awaitAgreement()
	return c
}

func (n *node) id() string { return n.do("CLUSTER", "MYID") }

func (c cluster) url() string { return c[0].linkURL() + "?addr=" + c[1].link.Addr().String() }

// primaries also serves for standalone servers.
func (c cluster) primaries() cluster {
	return slices.DeleteFunc(slices.Clone(c), func(n *node) bool { return !n.isPrimary() })
}

func (c cluster) awaitAgreement() {
	testenv.Eventually(c[0].t, "the nodes agree on three primaries", func() bool {
		return !slices.ContainsFunc(c, func(n *node) bool {
			view := n.do("CLUSTER", "NODES")
			return strings.Count(view, "master") != 3 || strings.Count(view, "slave") != len(c)-3 || strings.Contains(view, "fail") ||
				!n.says("cluster_state:ok", "CLUSTER", "INFO") || !n.isPrimary() && !n.isInSync()
		})
	})
}

// moveSlot reshards as redis-cli does, but a key at a time, so that clients meet the slot half moved.
func (c cluster) moveSlot(key string, from, to *node) {
	slot := from.do("CLUSTER", "KEYSLOT", key)
	to.do("CLUSTER", "SETSLOT", slot, "IMPORTING", from.id())
	from.do("CLUSTER", "SETSLOT", slot, "MIGRATING", to.id())
	for {
		time.Sleep(pace)
		key := strings.Trim(from.do("CLUSTER", "GETKEYSINSLOT", slot, 1), "[]")
		if key == "" {
			break
		}
		from.do("MIGRATE", "127.0.0.1", port(to.Addr()), key, 0, 5000, "REPLACE", "AUTH", redisPassword)
	}
	for _, n := range append(cluster{to, from}, c.primaries()...) {
		n.do("CLUSTER", "SETSLOT", slot, "NODE", to.id())
	}
}
