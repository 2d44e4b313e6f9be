//go:build linux

package chaos

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/fanline/fanline/internal/dev/localdb"
)

// site is servers that are the test's to break, with a fleet and a load on them.
type site struct {
	*load
	random       *rand.Rand
	postgres     *localdb.Postgres
	postgresLink *link
	timelines    cluster // or one standalone server
	queue        *node   // may be that server
	spare        *node   // for the queues' server to fail over to
	busiest      float64 // the largest share of a core that a program has used with Redis down or full
}

// startSite runs either the smallest set-up, with one Redis for everything, or the largest: a
// Cluster with replicas, and another Redis for the queues.
func startSite(t *testing.T, clustered bool, seed uint64, more ...string) *site {
	postgres := startPostgres(t, 100)
	s := &site{random: rand.New(rand.NewPCG(seed, seed)), postgres: postgres, postgresLink: newLink(t), queue: startNode(t, newLink(t))}
	s.postgresLink.lead(postgres.Addr())
	s.spare = startNode(t, nil)
	redisURL := s.queue.linkURL()
	if clustered {
		s.timelines = startCluster(t, 6)
		redisURL, more = s.timelines.url(), append(more, "FANLINE_QUEUE_REDIS_URL="+redisURL)
	} else {
		s.timelines = cluster{s.queue}
	}
	postgresURL := strings.Replace(postgres.URL(), postgres.Addr(), s.postgresLink.Addr().String(), 1)
	s.load = newLoad(startFleet(t, replicas, settings(postgresURL, redisURL, more...), postgres.Password()), seed)
	return s
}

func (s *site) clustered() bool { return len(s.timelines) > 1 }

func pick[T any](s *site, from []T) T { return from[s.random.IntN(len(from))] }

func (s *site) redisLinks() []*link {
	links := []*link{s.queue.link}
	for _, n := range s.timelines {
		links = append(links, n.link)
	}
	return links
}

// views returns the part of each timeline that only a rebuild changes.
func (s *site) views() map[string]string {
	views := map[string]string{}
	for _, n := range s.timelines.primaries() {
		for _, key := range n.keys("fl*}v*") {
			views[key] = n.client.Get(s.t.Context(), key).Val()
		}
	}
	return views
}
