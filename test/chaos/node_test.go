//go:build linux

package chaos

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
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
	timelineKeys  = "fl1:{*}[tv]*"
	viewKeys      = "fl1:{*}v*"
	watermarkKeys = "fl1:{*}w"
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

// snapshotPath is where SAVE, and a replica's first sync, leave what the next start loads.
func (n *node) snapshotPath() string {
	return filepath.Join(n.client.ConfigGet(n.t.Context(), "dir").Val()["dir"], "dump.rdb")
}

// keepAOF has the server log its writes, and load them when it starts, until stop is called.
func (n *node) keepAOF() (stop func()) {
	n.do("CONFIG", "SET", "appendonly", "yes")
	n.do("CONFIG", "REWRITE")
	testenv.Eventually(n.t, "the log is written", func() bool {
		return n.says("aof_rewrite_in_progress:0\r\naof_rewrite_scheduled:0", "INFO", "persistence")
	})
	return func() { n.do("CONFIG", "SET", "appendonly", "no"); n.do("CONFIG", "REWRITE") }
}

// forgetReplicas makes the next replica a first one, for which Redis takes a new replication id.
func (n *node) forgetReplicas() {
	n.do("CONFIG", "SET", "repl-backlog-ttl", 1)
	testenv.Eventually(n.t, "the backlog is freed", func() bool { return n.says("repl_backlog_active:0", "INFO", "replication") })
	n.do("CONFIG", "SET", "repl-backlog-ttl", 3600)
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

// withNewNode returns the Cluster with one more node, last, which has no slots.
func (c cluster) withNewNode(t *testing.T) cluster {
	link, bus := newLink(t), port(freeAddr(t))
	n := startNode(t, link, "--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-node-timeout", "2000",
		"--cluster-announce-ip", "127.0.0.1", "--cluster-announce-port", port(link.Addr().String()), "--cluster-announce-bus-port", bus,
		"--cluster-replica-validity-factor", "0", "--cluster-allow-replica-migration", "no")
	n.do("CLUSTER", "SET-CONFIG-EPOCH", len(c)+1)
	for _, other := range c {
		other.do("CLUSTER", "MEET", "127.0.0.1", port(link.Addr().String()), bus)
	}
	return append(slices.Clip(c), n)
}

// startCluster makes the first three nodes primaries, and the rest their replicas.
func startCluster(t *testing.T, size int) (c cluster) {
	const primaries, slots = 3, 16384
	for i := range size {
		if c = c.withNewNode(t); i < primaries {
			c[i].do("CLUSTER", "ADDSLOTSRANGE", i*slots/primaries, (i+1)*slots/primaries-1)
		}
	}
	for i, replica := range c[primaries:] {
		testenv.Eventually(t, "the replica knows its primary", func() bool {
			return replica.client.ClusterReplicate(t.Context(), c[i].id()).Err() == nil
		})
	}
	c.awaitAgreement(primaries)
	return c
}

func (n *node) id() string { return n.do("CLUSTER", "MYID") }

func (c cluster) url() string { return c[0].linkURL() + "?addr=" + c[1].link.Addr().String() }

// primaries also serves for standalone servers.
func (c cluster) primaries() cluster {
	return slices.DeleteFunc(slices.Clone(c), func(n *node) bool { return !n.isPrimary() })
}

func (c cluster) replicaOf(primary *node) *node {
	following := "myself,slave " + primary.id()
	return c[slices.IndexFunc(c, func(n *node) bool { return n.says(following, "CLUSTER", "NODES") })]
}

func (c cluster) awaitAgreement(primaries int) {
	testenv.Eventually(c[0].t, "the nodes agree on the primaries", func() bool {
		return !slices.ContainsFunc(c, func(n *node) bool {
			view := n.do("CLUSTER", "NODES")
			return strings.Count(view, "master") != primaries || strings.Count(view, "slave") != len(c)-primaries || strings.Contains(view, "fail") ||
				!n.says("cluster_state:ok", "CLUSTER", "INFO") || !n.isPrimary() && !n.isInSync()
		})
	})
}

// slots lists the slots in which the node has timelines.
func (n *node) slots() (slots []string) {
	tags := map[string]bool{}
	for _, key := range n.client.Keys(n.t.Context(), viewKeys).Val() {
		if tag, _, _ := strings.Cut(key, "}"); !tags[tag] && n.client.Exists(n.t.Context(), key).Err() == nil {
			tags[tag], slots = true, append(slots, n.do("CLUSTER", "KEYSLOT", key))
		}
	}
	return slots
}

// moveSlot reshards as redis-cli does, so many keys at a time. Resting between them lets clients meet
// the slot half moved.
func (c cluster) moveSlot(slot string, from, to *node, batch int, rest time.Duration) {
	to.do("CLUSTER", "SETSLOT", slot, "IMPORTING", from.id())
	from.do("CLUSTER", "SETSLOT", slot, "MIGRATING", to.id())
	for {
		time.Sleep(rest)
		keys := strings.Fields(strings.Trim(from.do("CLUSTER", "GETKEYSINSLOT", slot, batch), "[]"))
		if len(keys) == 0 {
			break
		}
		migrate := []any{"MIGRATE", "127.0.0.1", port(to.Addr()), "", 0, 5000, "REPLACE", "AUTH", redisPassword, "KEYS"}
		for _, key := range keys {
			migrate = append(migrate, key)
		}
		from.do(migrate...)
	}
	for _, n := range append(cluster{to, from}, c.primaries()...) {
		n.do("CLUSTER", "SETSLOT", slot, "NODE", to.id())
	}
}
