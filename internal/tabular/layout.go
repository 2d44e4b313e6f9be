package tabular

import (
	"errors"
	"iter"
	"slices"
	"strings"
)

// Only this many lines can be titles or the header.
const maxPreamble = 10

func preamble(rows []line) []line { return rows[:min(len(rows), maxPreamble)] }

// Layout is what a reader made of a file. The zero value is JSON Lines.
type Layout struct {
	sep    separator
	titles []string // lines skipped above the rows, other than comments and the header
	skip   int      // the number of the last title or of the header
	header string
	names  []string // of the columns, if a header gives them

	padded   bool // spaces around fields are not text
	comments bool // rows that start with # or % are skipped, as they always are in JSON Lines
	ids      int  // how many leading fields hold no line break, so that a stray quote costs one line

	used, ignored []string
}

// String describes the layout in one line, for a person to check.
func (l Layout) String() string {
	text := l.sep.String() + "; no header"
	if len(l.used) > 0 {
		text = l.sep.String() + "; reading " + quote(l.used...)
	}
	if len(l.ignored) > 0 {
		text += "; ignoring " + quote(l.ignored...)
	}
	if len(l.titles) > 0 {
		text += "; skipping the title " + quote(l.titles...)
	}
	return text
}

// below makes the rows start after the given titles.
func (l Layout) below(titles []line) Layout {
	for _, title := range titles {
		l.titles, l.skip = append(l.titles, title.text), max(l.skip, title.number)
	}
	return l
}

// headed returns the layout of a file that has the given header.
func headed(header line, sep separator) Layout {
	l := Layout{sep: sep, header: header.text, skip: header.number}
	for _, f := range header.fields(sep) {
		l.names, l.padded = append(l.names, f.value()), l.padded || f.text != f.value()
	}
	for len(l.names) > 0 && l.names[len(l.names)-1] == "" {
		l.names = l.names[:len(l.names)-1]
	}
	return l
}

// note records which of the names are in use.
func (l *Layout) note(names []string, used []int) {
	const most = 100
	list := func(to *[]string, name string) {
		if name != "" && len(*to) < most && !slices.Contains(l.used, name) && !slices.Contains(*to, name) {
			*to = append(*to, name)
		}
	}
	for _, i := range used {
		list(&l.used, names[i])
	}
	for _, name := range names {
		list(&l.ignored, name)
	}
}

// record is a row cut into fields, with their names if it has any.
type record struct {
	line
	sep    separator
	names  []string
	fields []field
}

// errHeaderAgain is not skipped silently: files joined end to end may order
// their columns differently, and the row might be real.
var errHeaderAgain = errors.New("the row repeats the header; delete it, or quote its fields if it is data")

// records yields the rows that hold anything.
func (l *Layout) records(ls *lines) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		for first, ok := ls.next(); ok; first, ok = ls.next() {
			first.text = strings.TrimPrefix(first.text, "\ufeff") // files joined end to end have one at each seam
			if first.number <= l.skip || first.isBlank() || (l.comments || l.sep == jsonLines) && first.isComment() {
				continue
			}
			rec, err := l.cut(first, ls)
			if (err != nil || l.sep == jsonLines || !allEmpty(rec.fields)) && !yield(rec, err) {
				return
			}
		}
	}
}

func (l *Layout) cut(first line, ls *lines) (rec record, err error) {
	rec = record{line: first, sep: l.sep, names: l.names}
	if l.sep != jsonLines && first.endsInQuotes(l.sep, l.ids) {
		if rec.line, err = ls.closeQuotes(first); err != nil {
			return rec, err
		}
	}
	switch {
	case !rec.isText():
		err = errEncoding
	case l.sep == jsonLines:
		rec.names, rec.fields, err = members(rec.text)
	case rec.text == l.header:
		err = errHeaderAgain
	default:
		rec.fields, err = rec.split(l.sep)
	}
	for i, f := range rec.fields {
		if rec.fields[i].pointsGroup = l.sep == semicolon; l.padded {
			rec.fields[i].text = f.value()
		}
	}
	return rec, err
}
