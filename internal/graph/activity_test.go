package graph_test

import (
	"testing"
	"time"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func (f fixture) lapseBatch() []ids.User {
	f.T.Helper()
	lapsed, err := f.Graph.Lapse(f.Ctx)
	rig.Must(f.T, err)
	return lapsed
}

func TestOnlyActiveReadersArePushed(t *testing.T) {
	f := newFixture(t, func(c *config.Config) { c.InactiveAfter = 10 * time.Hour })
	f.Follow("bo", "ana")
	rig.Equal(t, "unpushed before a visit", f.view("bo").Unpushed, f.numbers("ana"))
	f.touch("bo")
	f.Follow("bo", "cy")
	rig.Equal(t, "unpushed after it", f.view("bo").Unpushed, nil)

	// A visit within an hour of the recorded one is not recorded, so that hour is allowed for.
	f.Exec("UPDATE users SET last_active = now() - interval '10 hours 30 minutes' WHERE name = 'bo'")
	rig.Equal(t, "lapsed within the allowance", f.lapseBatch(), nil)
	version := f.reader("bo").Version
	f.Exec("UPDATE users SET last_active = now() - interval '11 hours 1 minute' WHERE name = 'bo'")
	rig.Equal(t, "lapsed past it", f.lapseBatch(), f.numbers("bo"))
	rig.Equal(t, "active", f.reader("bo").Active, false)
	rig.Equal(t, "the version rose", f.reader("bo").Version > version, true)
	rig.Equal(t, "unpushed while away", f.view("bo").Unpushed, f.numbers("ana", "cy"))

	f.touch("bo")
	rig.Equal(t, "unpushed on return", f.view("bo").Unpushed, nil)
	rig.Equal(t, "lapsed on return", f.lapseBatch(), nil)
}

func TestLapsesComeInBatchesBoundedByReadersAndByFollows(t *testing.T) {
	f := newFixture(t)
	batches := func(readers, following int) (sizes []int) {
		f.Exec(`
			INSERT INTO users (name, active, last_active, following)
			SELECT gen_random_uuid()::text, true, now() - interval '1 year', $2 FROM generate_series(1, $1::int)`, readers, following)
		for n := len(f.lapseBatch()); n > 0; n = len(f.lapseBatch()) {
			sizes = append(sizes, n)
		}
		return sizes
	}
	rig.Equal(t, "many readers", batches(600, 0), []int{500, 100})
	rig.Equal(t, "many follows", batches(5, 10_000), []int{2, 2, 1})
	rig.Equal(t, "more follows each than a batch holds", batches(2, 30_000), []int{1, 1})
}

func TestFlipsApplyOnlyToActiveReadersAndCanBeUndone(t *testing.T) {
	f := newFixture(t)
	f.Follow("bo", "ana", "cy")
	f.Follow("away", "ana")
	f.touch("bo")
	before := f.view("bo").Version
	f.Flip("bo", "cy", true)
	rig.Equal(t, "the version after a flip that changes nothing", f.view("bo").Version, before)
	f.Flip("bo", "ana", false)
	f.Flip("away", "ana", true)
	rig.Equal(t, "flipped", f.view("bo"), graph.View{Version: before + 1, Sources: f.numbers("ana", "cy"), Unpushed: f.numbers("ana")})
	rig.Equal(t, "feeds that are pushed", f.feedsIn(graph.Range{Author: f.Number("ana"), Through: ids.MaxFeed})[0], nil)

	for _, want := range []int{1, 0} {
		restored, err := f.Graph.RestorePushes(f.Ctx)
		rig.Must(t, err)
		rig.Equal(t, "readers restored", restored, want)
	}
	rig.Equal(t, "restored", f.view("bo"), graph.View{Version: before + 2, Sources: f.numbers("ana", "cy")})
}
