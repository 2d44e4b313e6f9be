// Package tabular reads edge lists and post histories as people have them:
// compressed or not, from a database, a spreadsheet or a research archive.
//
// Readers stream in bounded memory. They work out a file's layout from its
// first lines and hold every row to it. A row that does not fit is a *RowError,
// after which iteration may go on; any other error is the last thing yielded.
package tabular

import (
	"fmt"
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

// Separator is what parts a row's fields.
type Separator byte

// The separators that are recognised.
const (
	JSONLines Separator = 0 // none: each line is an object
	Comma     Separator = ','
	Semicolon Separator = ';'
	Tab       Separator = '\t'
	Pipe      Separator = '|' // only under a header, since ids often contain one
	Spaces    Separator = ' ' // any run of spaces and tabs
)

func (s Separator) String() string {
	return map[Separator]string{
		JSONLines: "JSON Lines", Comma: "comma-separated", Semicolon: "semicolon-separated",
		Tab: "tab-separated", Pipe: "pipe-separated", Spaces: "space-separated",
	}[s]
}

// Layout is what a reader made of a file's first lines.
type Layout struct {
	Separator Separator
	Titles    []string // lines skipped above the rows, other than comments and the header
	Columns   []string // names in use, as the file spells them; for edges, From's and then To's
	Ignored   []string // names not in use
}

// String describes the layout in one line, for a person to check.
func (l Layout) String() string {
	parts := []string{l.Separator.String(), "no header"}
	if len(l.Columns) > 0 {
		parts[1] = "reading " + quoteAll(l.Columns)
	}
	if len(l.Ignored) > 0 {
		parts = append(parts, "ignoring "+quoteAll(l.Ignored))
	}
	if len(l.Titles) > 0 {
		parts = append(parts, "skipping the title "+quoteAll(l.Titles))
	}
	return strings.Join(parts, "; ")
}

// quote makes a file's text safe and short enough for a message.
func quote(s string) string {
	const most = 60
	if len(s) > most {
		return fmt.Sprintf("%q…", strings.ToValidUTF8(s[:most], ""))
	}
	return fmt.Sprintf("%q", s)
}

func quoteAll(texts []string) string {
	quoted := make([]string, len(texts))
	for i, s := range texts {
		quoted[i] = quote(s)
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

func isNumber(s string) bool {
	for i := range len(s) {
		if s[i] < '0' || s[i] > '9' {
			return false
		}
	}
	return s != ""
}
