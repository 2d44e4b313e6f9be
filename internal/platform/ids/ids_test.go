package ids

import (
	"slices"
	"testing"
)

func TestHasAgreesWithALinearSearch(t *testing.T) {
	var set []User
	for size := range User(40) {
		for user := User(-1); user < 3*size+3; user++ {
			if got, want := Has(set, user), slices.Contains(set, user); got != want {
				t.Errorf("Has(%v, %d) = %t", set, user, got)
			}
		}
		set = append(set, 3*size+1)
	}
}
