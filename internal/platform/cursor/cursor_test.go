package cursor

import (
	"math"
	"slices"
	"testing"

	"github.com/fanline/fanline/internal/platform/fault"
)

func FuzzDecode(f *testing.F) {
	f.Add(Encode(Page, 0, math.MaxInt64))
	f.Add(Encode(Page, -1))
	f.Add(Encode(Sync, 1))
	f.Add("not a cursor")
	f.Fuzz(func(t *testing.T, text string) {
		values, err := Decode(Page, "cursor", text, 1, 3)
		if err != nil {
			if !fault.Is(err, fault.Invalid) {
				t.Fatalf("got %v, want a refusal", err)
			}
			return
		}
		again, err := Decode(Page, "cursor", Encode(Page, values...), 1, 3)
		if err != nil || !slices.Equal(again, values) || len(values) > 3 || slices.Min(values) < 0 {
			t.Fatalf("%q gave %v, then %v, %v", text, values, again, err)
		}
		if _, err := Decode(Sync, "since", text, 1, 3); err == nil {
			t.Fatalf("%q passes as two kinds", text)
		}
	})
}
