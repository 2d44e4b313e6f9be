//go:build linux

package chaos

import (
	"testing"

	"github.com/fanline/fanline/internal/platform/redisconn"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// A forced takeover leaves the old primary up, so no connection breaks.
func TestAClusterClientThatIsRedirectedToAnotherNodeDoubtsItsPrimaries(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t, 6)
	primary, replica := nodes[0], nodes.replicaOf(nodes[0])
	client, err := redisconn.Open(nodes.url(), nil)
	rig.Must(t, err)
	defer client.Close()
	known, err := client.Primaries(t.Context())
	rig.Must(t, err)
	read := func() error {
		pipe := client.Pipeline()
		pipe.Exists(t.Context(), "b") // in slot 3300, on the first primary
		_, err := pipe.Exec(t.Context())
		return err
	}
	rig.Must(t, read())
	rig.Equal(t, "usable at first", known.Usable(), true)

	replica.do("CLUSTER", "FAILOVER", "TAKEOVER")
	testenv.Eventually(t, "the old primary gives way", func() bool { return primary.says("role:slave", "INFO", "replication") })
	testenv.Eventually(t, "a read is redirected", func() bool { return read() == nil })
	rig.Equal(t, "usable afterwards", known.Usable(), false)
}
