package tabular

import (
	"errors"
	"iter"
	"slices"
	"strings"
)

// Layout is what Read made of a file.
type Layout struct {
	sep     separator
	titles  []string // quoted
	skip    int      // the line number of the last title or of the header
	header  string
	padded  bool     // spaces around cells are not text
	columns []Column // of JSON Lines, the names seen so far
	shapes  map[string][]Column
}

// String describes the layout in one line, for a person to check.
func (l Layout) String() string {
	var read, ignored []string
	for _, c := range l.columns {
		switch c.Role {
		case Unknown, Dropped:
			ignored = append(ignored, c.Label)
		case Role(c.Name):
			read = append(read, c.Label)
		default:
			read = append(read, c.Label+" as "+string(c.Role))
		}
	}
	text := separatorNames[l.sep] + "; reading " + strings.Join(read, ", ")
	if ignored != nil {
		text += "; ignoring " + strings.Join(ignored, ", ")
	}
	if l.titles != nil {
		text += "; skipping the title " + strings.Join(l.titles, ", ")
	}
	return text
}

// Record is a row cut into cells. It may have more or fewer of them than columns.
type Record struct {
	Line    int
	Columns []Column
	Cells   []Cell
	JSON    bool // the row is a JSON object
}

// records yields the rows that hold anything.
func (l *Layout) records(ls *lines, s Schema) iter.Seq2[Record, error] {
	comments := l.sep == jsonLines || s.Positional != nil // elsewhere a row's text may start with #
	return func(yield func(Record, error) bool) {
		for row, ok := ls.next(); ok; row, ok = ls.next() {
			row.text = strings.TrimPrefix(row.text, "\ufeff") // joined files have one at each seam
			if row.number <= l.skip || row.isBlank() || comments && row.isComment() {
				continue
			}
			rec, err := l.cut(row, ls, s)
			if (err != nil || l.sep == jsonLines || !AllEmpty(rec.Cells)) && !yield(rec, err) {
				return
			}
		}
	}
}

func (l *Layout) cut(row line, ls *lines, s Schema) (rec Record, err error) {
	rec = Record{Line: row.number, Columns: l.columns, JSON: l.sep == jsonLines}
	// Ids hold no line break, so a stray quote among them costs only its line.
	if l.sep != jsonLines && row.endsInQuotes(l.sep, len(s.Positional)) {
		if row, err = ls.closeQuotes(row); err != nil {
			return rec, err
		}
	}
	switch {
	case !row.isText():
		err = errEncoding
	case l.sep == jsonLines:
		var names []string
		if names, rec.Cells, err = members(row.text); err == nil {
			rec.Columns, err = l.bindObject(names, s)
		}
	case row.text == l.header: // joined files may order their columns differently
		err = errors.New("the row repeats the header; delete it, or quote its cells if it is data")
	default:
		rec.Cells, err = row.split(l.sep)
	}
	for i, c := range rec.Cells {
		if rec.Cells[i].sep = l.sep; l.padded {
			rec.Cells[i].text = c.Value()
		}
	}
	return rec, err
}

// bindObject is bind for JSON Lines, whose first object stands for a header. It remembers recent answers.
func (l *Layout) bindObject(names []string, s Schema) ([]Column, error) {
	const most = 100
	shape := strings.Join(names, "\x00")
	if columns, ok := l.shapes[shape]; ok {
		return columns, nil
	}
	columns, err := s.bind(names)
	if err != nil && l.shapes == nil {
		return nil, doubt{err}
	} else if err != nil {
		return nil, err
	}
	if len(l.shapes)%most == 0 {
		l.shapes = map[string][]Column{}
	}
	l.shapes[shape] = columns
	for _, c := range columns {
		if len(l.columns) < most && !slices.Contains(l.columns, c) {
			l.columns = append(l.columns, c)
		}
	}
	return columns, nil
}
