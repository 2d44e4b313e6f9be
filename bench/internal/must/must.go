// Package must ends a benchmark at its first error. It panics, so that deferred calls stop every server.
package must

// Do panics unless err is nil.
func Do(err error) {
	if err != nil {
		panic(err)
	}
}

// Get is Do for a call that also returns a value.
func Get[T any](v T, err error) T {
	Do(err)
	return v
}
