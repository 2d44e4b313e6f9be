// Package tabular reads edge lists and post histories as people have them:
// compressed or not, from a database, a spreadsheet or a research archive.
//
// Readers stream in bounded memory. They work out a file's layout from its
// first lines and hold every row to it. A row that does not fit is a *RowError,
// after which iteration may go on; any other error is the last thing yielded.
package tabular

import (
	"cmp"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"unicode"
)

// RowError says why one row could not be read.
type RowError struct {
	Line int // where the row starts, counting from 1
	Err  error
}

func (e *RowError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *RowError) Unwrap() error { return e.Err }

// columns reads the records that have one set of names.
type columns[T any] struct {
	used []int
	read func(record) (T, error)
}

// read yields a file's rows. detect finds the layout in a sample, bind matches
// the names of a header or an object to a T, and detected hears the outcome.
func read[T any](r io.Reader, detect func([]line) (Layout, error), bind func([]string) (columns[T], error), detected func(Layout)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		ls := openLines(r)
		layout, err := detect(ls.sample())
		if err != nil {
			yield(none, cmp.Or(ls.err, err))
			return
		}
		if detected != nil {
			defer func() { detected(layout) }()
		}
		var bound columns[T]
		var names []string
		convert := func(rec record) (_ T, err error) {
			if bound.read == nil || !slices.Equal(rec.names, names) {
				if bound, err = bind(rec.names); err != nil {
					return none, err
				}
				names = rec.names
				layout.note(names, bound.used)
			}
			return bound.read(rec)
		}
		for rec, err := range layout.records(ls) {
			row := none
			if err == nil {
				row, err = convert(rec)
			}
			if err != nil {
				row, err = none, &RowError{Line: rec.number, Err: err}
			}
			if !yield(row, err) {
				return
			}
		}
		if ls.err != nil {
			yield(none, ls.err)
		}
	}
}

// quote makes a file's texts safe and short enough for a message.
func quote(texts ...string) string {
	const most = 60
	quoted := make([]string, len(texts))
	for i, s := range texts {
		if quoted[i] = fmt.Sprintf("%.*q", most, s); len([]rune(s)) > most {
			quoted[i] += "…"
		}
	}
	return strings.Join(quoted, ", ")
}

// fold reduces a column name to its letters and digits, in lower case, so that
// created_at, createdAt and "Created At" are one name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

func isNumber(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
