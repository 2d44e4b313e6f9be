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
	if len(a) < len(b) {
		a, b = b, a
	}
	if b = Without(b, a); len(b) == 0 {
		return a
	}
	all := make([]User, 0, len(a)+len(b))
	for _, user := range b {
		at, _ := slices.BinarySearch(a, user)
		all, a = append(append(all, a[:at]...), user), a[at:]
	}
	return append(all, a...)
}

// SetOf makes a set of the users, in their place.
func SetOf(users []User) []User {
	slices.Sort(users)
	return slices.Compact(users)
}
