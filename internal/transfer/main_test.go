package transfer_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
	"github.com/fanline/fanline/internal/transfer"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// site is a running system and an importer into it.
type site struct {
	*rig.Process
	importer *transfer.Importer
	t        *testing.T
}

func newSite(t *testing.T, tune ...func(*config.Config)) site {
	t.Helper()
	p := rig.New(t, tune...).Start(rig.All)
	return site{p, app.NewImporter(p.DB, p.Config), t}
}

func (s site) posts(file string) transfer.Report {
	s.t.Helper()
	report, err := s.importer.Posts(s.t.Context(), strings.NewReader(file), transfer.PostOptions{})
	rig.Must(s.t, err)
	return report
}

func (s site) edges(rel graph.Relation, file string, opts transfer.EdgeOptions) transfer.Report {
	s.t.Helper()
	report, err := s.importer.Edges(s.t.Context(), rel, strings.NewReader(file), opts)
	rig.Must(s.t, err)
	return report
}

// shows checks a reader's whole feed, from the caches and from Postgres.
func (s site) shows(reader string, bodies ...string) {
	s.t.Helper()
	s.Drain()
	same(s.t, reader+"'s feed", bodies, s.Home(reader, "limit=200"))
	same(s.t, reader+"'s strong feed", bodies, s.Home(reader, "limit=200", "consistency=strong"))
}

type counts struct{ Added, Present, Blocked, Erased, Refused int }

func counted(t *testing.T, r transfer.Report, want counts) {
	t.Helper()
	if got := (counts{r.Added, r.Present(), r.Blocked, r.Erased, r.Refused}); got != want {
		t.Errorf("the report says %+v, want %+v; refusals: %v", got, want, r.Refusals)
	}
}

// refused checks that exactly these lines were refused, each for its cause.
func refused(t *testing.T, r transfer.Report, causes map[int]string) {
	t.Helper()
	same(t, "refusals", len(causes), r.Refused)
	for _, refusal := range r.Refusals {
		if cause, ok := causes[refusal.Line]; !ok || !strings.Contains(refusal.Error(), cause) {
			t.Errorf("got %q, want the cause %q", refusal, cause)
		}
	}
}

func same[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
