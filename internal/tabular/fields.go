package tabular

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// field is one cell of a row. What is quoted is taken exactly as it stands.
type field struct {
	text   string
	quoted bool
}

func (f field) value() string {
	if f.quoted {
		return f.text
	}
	return strings.TrimSpace(f.text)
}

// isNull also holds for what databases write for a missing value.
func (f field) isNull() bool {
	v := f.value()
	return v == "" || (!f.quoted && (v == `\N` || v == "NULL"))
}

// What spreadsheets and data frames make of ids: 1.2E+17, 12.0, 1,234 and #N/A.
var (
	reformatted = regexp.MustCompile(`^(\d([.,]\d+)?[eE]\+\d+|\d+[.,]00?|\d{1,3}([,\x{a0}\x{202f}]\d{3})+)$`)
	errorCell   = regexp.MustCompile(`^#(N/A|REF!|DIV/0!|VALUE!|NAME\?|NUM!)`)
)

// id returns the field as the id of a user or a post.
func (f field) id() (string, error) {
	switch v := f.value(); {
	case isNumber(v):
		return v, nil
	case f.isNull():
		return "", errors.New("is missing")
	case strings.ContainsFunc(v, unicode.IsControl):
		return "", fmt.Errorf("%s contains a control character", quote(v))
	case !f.quoted && (isNumber(v[:1]) && reformatted.MatchString(v) || v[0] == '#' && errorCell.MatchString(v)):
		return "", fmt.Errorf("%s looks altered by a spreadsheet; save the column as text, or quote the id if it is right", quote(v))
	default:
		return v, nil
	}
}

// splitter cuts rows into fields, with RFC 4180's quoting. encoding/csv would
// hide which fields were quoted, rewrite CRLF inside them, and buffer the rest
// of the file after a stray quote.
type splitter struct {
	sep Separator

	// Quoted fields from column multilineFrom on may continue into more.
	more          *lines
	multilineFrom int

	fields []field
	row    line // the row's latest line, with the text that is left
	size   int
}

// split cuts a line that stands alone, and gives nothing if it is malformed.
func split(text string, sep Separator) []field {
	s := splitter{sep: sep}
	fields, _ := s.split(line{text: text})
	return fields
}

// split cuts the row that starts at first. The result lasts until the next call.
func (s *splitter) split(first line) ([]field, error) {
	s.fields, s.row, s.size = s.fields[:0], first, len(first.text)
	for {
		f, err := s.field()
		if err != nil {
			if s.row.number > first.number {
				err = fmt.Errorf("%w (the row runs to line %d)", err, s.row.number)
			}
			return nil, cmp.Or(first.err, err)
		}
		s.fields = append(s.fields, f)
		if s.row.text == "" || (s.sep == Spaces && trimBlanks(s.row.text) == "") {
			return s.fields, s.row.err
		}
		s.row.text = s.row.text[1:]
	}
}

// field consumes one field, stopping at the separator after it.
func (s *splitter) field() (field, error) {
	text := s.unpad(s.row.text)
	if strings.HasPrefix(text, `"`) {
		s.row.text = text[1:]
		return s.quotedField()
	}
	if s.sep != Spaces {
		text = s.row.text
	}
	n := 0
	for n < len(text) && !s.separates(text[n]) {
		n++
	}
	s.row.text = text[n:]
	return field{text: text[:n]}, nil
}

func (s *splitter) quotedField() (field, error) {
	var earlier strings.Builder // stays empty unless there is an escape or a line break
	for {
		text, rest, closed := strings.Cut(s.row.text, `"`)
		switch {
		case !closed:
			earlier.WriteString(text + s.row.ending)
			if !s.extend() {
				return field{}, errors.New("a quote is never closed")
			}
		case strings.HasPrefix(rest, `"`):
			earlier.WriteString(s.row.text[:len(text)+1])
			s.row.text = rest[1:]
		default:
			if s.sep != Spaces {
				rest = s.unpad(rest)
			}
			if s.row.text = rest; rest != "" && !s.separates(rest[0]) {
				return field{}, fmt.Errorf(`%s follows a closing quote; write a quote inside quotes as ""`, quote(rest))
			}
			return field{text: earlier.String() + text, quoted: true}, nil
		}
	}
}

// extend moves on to the row's next line, if it may have one.
func (s *splitter) extend() bool {
	if s.more == nil || len(s.fields) < s.multilineFrom {
		return false
	}
	next, ok := s.more.next()
	if !ok {
		return false
	}
	s.size += len(s.row.ending) + len(next.text)
	next.err = cmp.Or(s.row.err, next.err)
	s.row = next
	return s.size <= maxRow
}

func (s *splitter) separates(b byte) bool {
	return b == byte(s.sep) || (s.sep == Spaces && b == '\t')
}

func (s *splitter) unpad(text string) string {
	if s.sep == Tab {
		return strings.TrimLeft(text, " ")
	}
	return trimBlanks(text)
}

func allEmpty(fields []field) bool {
	return !slices.ContainsFunc(fields, func(f field) bool { return f.value() != "" })
}

// errHeaderAgain is not skipped silently: files joined end to end may order
// their columns differently, and the row might be real.
var errHeaderAgain = errors.New("the row repeats the header; delete it, or quote its fields if it is data")
