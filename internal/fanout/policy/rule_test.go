package policy

import "testing"

func TestTheTierRule(t *testing.T) {
	t.Parallel()
	opts := Options{PullAbove: 100, PushBelow: 80}
	for _, c := range []struct {
		name   string
		author standing
		pulled bool
	}{
		{"pushed, at the upper threshold", standing{Followers: 100}, false},
		{"pushed, above it", standing{Followers: 101}, true},
		{"pulled, between the thresholds", standing{Followers: 90, Pulled: true}, true},
		{"pulled, at the lower threshold", standing{Followers: 80, Pulled: true}, true},
		{"pulled, below it", standing{Followers: 79, Pulled: true}, false},
		{"large, but lately moved to push", standing{Followers: 1000, Dwelling: true}, false},
		{"small, but lately moved to pull", standing{Pulled: true, Dwelling: true}, true},
		{"large, but held in push", standing{Followers: 1000, Pulled: true, Override: new(false)}, false},
		{"small, but held in pull", standing{Override: new(true)}, true},
		{"lately moved, but held elsewhere", standing{Dwelling: true, Override: new(true)}, true},
	} {
		if got := opts.belongsInPullTier(c.author); got != c.pulled {
			t.Errorf("%s: belongs in the pull tier is %t", c.name, got)
		}
	}
}
