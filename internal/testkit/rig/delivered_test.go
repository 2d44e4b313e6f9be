package rig_test

import (
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// verdict stands in for a test, and keeps why it was ended.
type verdict struct{ why string }

func (*verdict) Helper() {}

func (v *verdict) Fatal(args ...any) { v.Fatalf("%s", fmt.Sprint(args...)) }

func (v *verdict) Fatalf(format string, args ...any) {
	v.why = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

// In each case nothing is delivered, and yet an ordinary read has the post.
func TestDeliveredCountsNothingThatARebuildOrAMergeSupplied(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	m := r.Manual()
	m.Follow("never warmed", "ana")
	m.Join("ana", "warm", "cold", "rebuilt earlier")
	m.Post("ana", "undelivered")
	rig.Must(t, m.Timelines.Drop(t.Context(), graph.HomeOf(m.Number("cold")), graph.HomeOf(m.Number("rebuilt earlier"))))
	m.FirstPage("rebuilt earlier")
	for reader, why := range map[string]string{
		"never warmed": "never warmed", "cold": "did not come from a warm timeline", "rebuilt earlier": "rebuilt after it was warmed",
	} {
		var v verdict
		var read sync.WaitGroup
		read.Go(func() { r.ManualOf(&v, m.System).Delivered(reader) })
		read.Wait()
		if !strings.Contains(v.why, why) {
			t.Errorf("%s: Delivered said %q, want %q", reader, v.why, why)
		}
		rig.Equal(t, reader, m.Home(reader), rig.List("undelivered"))
	}
	rig.Equal(t, "what a warm reader was delivered", m.Delivered("warm"), nil)
	rig.Equal(t, "what they read", m.Home("warm"), rig.List("undelivered"))
}
