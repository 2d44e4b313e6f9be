// Package tabular reads tables as people have them: delimited text or JSON Lines, compressed or
// not, from a database, a spreadsheet or a research archive. A Schema says what the columns mean.
//
// It streams in bounded memory, and holds every row to the layout of the first lines. Where those
// leave doubt, it stops with an error that names the flag to settle it.
package tabular

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode"
)

// Options say what a file does not. Each but Detected is the flag of the same name.
type Options struct {
	Columns  []string          // fields by position
	Map      map[string]string // fields by the file's name for them
	Header   *bool             // whether there is one, if that is known
	Detected func(Layout)      // if set, is told the layout when reading ends
}

// RowError says why one row was not taken.
type RowError struct {
	Line int // where the row starts, counting from 1
	Err  error
}

func (e *RowError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *RowError) Unwrap() error { return e.Err }

type doubt struct{ error }

// Doubtf makes a row's error that suggests the whole file is misread.
func Doubtf(format string, args ...any) error { return doubt{fmt.Errorf(format, args...)} }

// Read yields a file's rows, each made by convert. After a *RowError it goes on; any other error
// is the last. A doubt in the first SampleRows rows is such an error, and a *RowError after them.
func Read[T any](r io.Reader, s Schema, convert func(Record) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var none T
		ls := openLines(r)
		layout, err := s.detect(ls.sample())
		if err != nil {
			yield(none, cmp.Or(ls.err, err))
			return
		}
		if s.Detected != nil {
			defer func() { s.Detected(layout) }()
		}
		rows := 0
		for rec, err := range layout.records(ls, s) {
			row := none
			if rows++; err == nil {
				row, err = convert(rec)
			}
			if _, stop := errors.AsType[doubt](err); stop && rows <= SampleRows {
				yield(none, fmt.Errorf("line %d: %w", rec.Line, err))
				return
			}
			if err != nil {
				row, err = none, &RowError{Line: rec.Line, Err: err}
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

// Quote makes a file's text safe and short enough for a message.
func Quote(text string) string {
	const most = 60
	if len([]rune(text)) > most {
		return fmt.Sprintf("%.*q…", most, text)
	}
	return fmt.Sprintf("%q", text)
}

// Fold reduces a name to its letters and digits in lower case: createdAt and "Created At" are one.
func Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

func isNumber(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }
