// Package fault defines the errors that are the caller's to act on.
package fault

import (
	"errors"
	"fmt"
)

// Kind says why a request was refused.
type Kind int

// The kinds of refusal.
const (
	Invalid Kind = iota + 1
	NotFound
	Conflict
	Gone
	TooLarge
	Busy         // the process is overloaded
	TooMany      // the caller has had their share
	Unauthorized // the credential is not good
)

// Error is a refusal whose text is safe to show to the caller.
type Error struct {
	Kind    Kind
	Field   string // the input at fault, if one is
	Message string
}

// New makes an Error whose message continues a sentence that starts with the field.
func New(kind Kind, field, format string, args ...any) error {
	return &Error{Kind: kind, Field: field, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Field == "" {
		return e.Message
	}
	return e.Field + " " + e.Message
}

// Is reports whether err is a refusal of the given kind.
func Is(err error, kind Kind) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Kind == kind
}

// ItemError says which item of a batch was refused.
type ItemError struct {
	Index int
	Err   error
}

// At attributes a non-nil err to the item at index.
func At(index int, err error) error {
	if err == nil {
		return nil
	}
	return &ItemError{Index: index, Err: err}
}

func (e *ItemError) Error() string { return e.Err.Error() }
func (e *ItemError) Unwrap() error { return e.Err }
