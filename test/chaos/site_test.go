//go:build linux

package chaos

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/dev/localdb"
	"github.com/fanline/fanline/internal/platform/redisconn"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// site is servers that are the test's to break, with a fleet and a load on them.
type site struct {
	*load
	random       *rand.Rand
	postgres     *localdb.Postgres
	postgresLink *link
	standby      standby // which the APIs read from
	standbyLink  *link
	timelines    cluster // or one standalone server
	queue        *node   // may be that server
	spare        *node   // for the queues' server to fail over to
	busiest      float64 // the largest share of a core that a program has used with Redis down or full

	before  map[string]string // the views when the present fault began
	excused int               // timelines that it may make cold, though it keeps the rest
}

// newSite starts Postgres, and nothing on it.
func newSite(t *testing.T, seed uint64) *site {
	s := &site{load: &load{fleet: &fleet{t: t}}, random: rand.New(rand.NewPCG(seed, seed)), postgres: startPostgres(t, 100), postgresLink: newLink(t)}
	s.postgresLink.lead(s.postgres.Addr())
	return s
}

// startRedis runs either the smallest set-up, with one Redis for everything, or the largest: a
// Cluster with replicas, and another Redis for the queues.
func (s *site) startRedis(clustered bool) (timelinesURL, queueSetting string) {
	s.queue, s.spare = startNode(s.t, newLink(s.t)), startNode(s.t, nil)
	if !clustered {
		s.timelines = cluster{s.queue}
		return s.queue.linkURL(), "FANLINE_QUEUE_REDIS_URL="
	}
	s.timelines = startCluster(s.t, 6)
	return s.timelines.url(), "FANLINE_QUEUE_REDIS_URL=" + s.queue.linkURL()
}

func (s *site) postgresURLBy(l *link) string {
	return strings.Replace(s.postgres.URL(), s.postgres.Addr(), l.Addr().String(), 1)
}

func startSite(t *testing.T, clustered bool, seed uint64, more ...string) *site {
	s := newSite(t, seed)
	s.standbyLink = newLink(t)
	s.replaceStandby()
	redisURL, queueSetting := s.startRedis(clustered)
	more = append(more, queueSetting, "FANLINE_POSTGRES_REPLICA_URLS="+s.postgresURLBy(s.standbyLink))
	s.load = newLoad(startFleet(t, replicas, settings(s.postgresURLBy(s.postgresLink), redisURL, more...), s.postgres.Password()), seed)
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

// awaitCheckpoint waits until both stores have recorded all that happened so far. A timeline that is
// newer than their last record may rightly go cold in a crash.
func (s *site) awaitCheckpoint() {
	db := connect(s.t, s.postgres.URL())
	defer db.Close(s.t.Context())
	recorded := fmt.Sprintf("EXISTS (SELECT FROM epochs JOIN current_epoch USING (id) WHERE noted_at > '%s')", time.Now().Format(time.RFC3339Nano))
	testenv.Eventually(s.t, "the epoch's row is up to date", func() bool { return holds(s.t, db, recorded) })
	testenv.Eventually(s.t, "every bucket has a watermark", func() bool {
		var marks int
		for _, n := range s.timelines.primaries() {
			marks += len(n.keys(watermarkKeys))
		}
		return marks == redisconn.Tags
	})
}

// views returns the part of each timeline that pushes leave alone, and a rebuild or a patch changes.
func (s *site) views() map[string]string {
	views := map[string]string{}
	for _, n := range s.timelines.primaries() {
		for _, key := range n.keys(viewKeys) {
			views[key] = n.client.Get(s.t.Context(), key).Val()
		}
	}
	return views
}

// excuseRecentTimelines allows for those that were written since the fault began, as Postgres may
// have stopped before it noted that moment.
func (s *site) excuseRecentTimelines() {
	for key, view := range s.views() {
		if s.before[key] != view {
			s.excused++
		}
	}
}
