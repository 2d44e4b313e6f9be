package model_test

import (
	"testing"

	"github.com/fanline/fanline/internal/dev/localdb"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// replication is a primary, and a standby that the pods are told of.
type replication struct {
	primary, standby *localdb.Postgres
	reads            int // that the standby has answered, over all runs
}

// replicate points the settings at new servers. The test fails unless the standby answers some reads.
func replicate(t *testing.T, c *config.Config) *replication {
	r := &replication{primary: testenv.Primary(t)}
	r.standby = testenv.Standby(t, r.primary)
	c.PostgresURL, c.PostgresReplicaURLs = r.primary.URL(), r.standby.URL()
	t.Cleanup(func() {
		if t.Logf("the standby answered %d reads", r.reads); r.reads == 0 {
			t.Fail()
		}
	})
	return r
}

// Pods check the standby only in these steps. So they go on sending it reads after it has stalled, and
// it is each read's own probe that must notice.
var standbySteps = []step{
	{"standby catches up", 6, (*machine).useStandby},
	{"standby stalls", 12, (*machine).stallStandby},
}

func (m *machine) useStandby() {
	m.checkpoint()
	rig.Must(m.t, m.replication.standby.CatchUp(m.ctx, m.replication.primary))
	for _, pod := range append(m.pods, m.slow) {
		pod.Standbys.Check(m.ctx)
	}
}

// stallStandby leaves it paused until it next catches up. Someone reads what it has just missed.
func (m *machine) stallStandby() {
	m.useStandby()
	rig.Must(m.t, m.replication.standby.PauseReplay(m.ctx))
	reader := m.user("reader")
	m.step([]step{
		{"post", 2, func(m *machine) { m.post(m.followee(reader)) }},
		{"edit", 2, (*machine).edit},
		{"delete", 2, (*machine).remove},
		{"anything", 3, func(m *machine) { m.step(simpleSteps) }},
	})
	m.read(reader)
}

func (m *machine) countStandbyReads() {
	if m.replication == nil {
		return
	}
	for _, pod := range m.pods {
		m.replication.reads += rig.Count(m.t, pod.Metrics.HeavyReads.WithLabelValues("standby"))
	}
}
