package auth

import "time"

// Principal is who is asking: the app's Backend, or the holder of a Token.
type Principal interface {
	// CheckErasure refuses a principal who may stand for an earlier holder of the user's id.
	// erased is when that id was last erased, or zero if it never was.
	CheckErasure(user string, erased time.Time) error
	// IsBackend reports whether the principal may act for any user, and create users.
	IsBackend() bool
}

// Backend is the holder of an API key, or an operator.
type Backend struct{}

// CheckErasure implements Principal.
func (Backend) CheckErasure(string, time.Time) error { return nil }

// IsBackend implements Principal.
func (Backend) IsBackend() bool { return true }

// CheckErasure implements Principal.
func (t Token) CheckErasure(user string, erased time.Time) error {
	if user != t.User || erased.IsZero() || t.Issued.After(erased) {
		return nil
	}
	return refuse("is for an id that was erased; sign one whose iat, in seconds, is later than the erasure")
}

// IsBackend implements Principal.
func (Token) IsBackend() bool { return false }
