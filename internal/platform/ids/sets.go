package ids

import "slices"

// A set of users is an ascending slice without repeats. No function here changes one.

// Has reports whether the ascending set holds user.
func Has(set []User, user User) bool {
	if len(set) == 0 {
		return false
	}
	// Bisection with no branch to mispredict: a page asks this of every post.
	at := 0
	for n := len(set); n > 1; n -= n / 2 {
		at += n / 2 &^ int((user-set[at+n/2])>>63)
	}
	return set[at] == user
}

// Without returns the users of set who are not in others.
func Without(set, others []User) []User {
	if len(others) == 0 {
		return set
	}
	return slices.DeleteFunc(slices.Clone(set), func(user User) bool { return Has(others, user) })
}

// Union returns the users of either set.
func Union(a, b []User) []User {
	if len(b) == 0 || slices.Equal(a, b) {
		return a
	}
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
