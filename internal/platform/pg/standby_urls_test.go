package pg_test

import (
	"strings"
	"testing"

	"github.com/fanline/fanline/internal/platform/metrics"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestOnlyASchemeBeginsTheNextStandby(t *testing.T) {
	t.Parallel()
	for urls, want := range map[string][]string{
		" , ": nil,
		"postgres://u:secret@a:1/db,postgresql://u:secret@b:2/db":           {"a:1", "b:2"},
		"postgres://u:sec,ret@a:1,b:2/db?sslmode=prefer, postgres://c:3,\n": {"a:1,b:2", "c:3"},
		"postgres://[::1]:1/db\npostgres://b:2/db":                          {"[::1]:1", "b:2"},
		"postgres://pooler:1/one,postgres://pooler:1/two":                   {"pooler:1", "pooler:1#2"},
	} {
		standbys, err := pg.NewStandbys(nil, urls, metrics.New())
		rig.Must(t, err)
		var got []string
		for _, standby := range standbys.Status() {
			got = append(got, standby.Address)
		}
		rig.Expect(t, got, want)
	}
}

func TestAnUnreadableStandbyIsRefusedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	for urls, entry := range map[string]string{
		"a:5432":                                              "1",
		"host=a password=secret":                              "1",
		"postgres://u:secret/x@a/b":                           "1",
		"postgres://u:secret@a/db,b:5432":                     "1",
		"postgres://a/db,mysql://u:secret@b/db":               "1",
		"postgres://a/db,postgres://u:secret@b:port/db":       "2",
		"postgres://a/db,postgres://u:secret@b?keepalives=no": "2",
	} {
		_, err := pg.NewStandbys(nil, urls, metrics.New())
		if err == nil || !strings.Contains(err.Error(), "entry "+entry+" of FANLINE_POSTGRES_REPLICA_URLS") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want a refusal of entry %s", urls, err, entry)
		}
	}
}
