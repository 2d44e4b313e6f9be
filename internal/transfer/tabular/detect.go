package tabular

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxPreamble is how many lines can be titles or the header.
const maxPreamble = 10

// detect finds the layout of a sample.
func (s Schema) detect(sample []line) (Layout, error) {
	for _, name := range slices.AppendSeq(slices.Clone(s.Columns), maps.Values(s.Map)) {
		if s.field(name).Role == Unknown {
			return Layout{}, fmt.Errorf("%s is no field of this import; see --help, or write - to drop the column", Quote(name))
		}
	}
	rows := slices.DeleteFunc(slices.Clone(sample), func(l line) bool { return l.isComment() || strings.Trim(l.text, filler+" \t,;") == "" })
	if len(rows) == 0 {
		return Layout{sep: comma}, nil
	}
	for i, row := range rows[:min(len(rows), maxPreamble)] {
		if isJSON, err := row.startsJSON(); isJSON && s.Columns != nil {
			return Layout{}, errors.New("JSON Lines have no positions; use --map instead of --columns")
		} else if isJSON {
			return Layout{}, err
		}
		if sep, ok := s.isHeader(rows, i); ok {
			return s.layout(sep, rows[:i], row)
		}
	}
	if !rows[0].isText() {
		return Layout{}, fmt.Errorf("line %d: %w", rows[0].number, errEncoding)
	}
	return s.detectByPosition(sample, rows)
}

// isHeader reports whether rows[i] names all that a row needs, under nothing but titles.
func (s Schema) isHeader(rows []line, i int) (separator, bool) {
	s.Columns = nil
	for _, sep := range []separator{tab, comma, semicolon, pipe, spaces} {
		names := rows[i].values(sep)
		columns, err := s.bind(names)
		if errors.Is(err, ErrMissing) || len(names) < 2 {
			continue
		}
		// Titles such as "Edges from one user to another" name both ends too.
		if below := commonSeparator(rows[i+1:]); sep == spaces &&
			(len(s.Positional) < 2 || Find(columns[:2], Unknown) >= 0 || i+1 < len(rows) && below != spaces && below != tab) {
			continue
		}
		belowRow := s.Positional != nil && slices.ContainsFunc(rows[:i], func(l line) bool {
			cells := l.values(sep)
			return len(cells) == len(names) && !l.isTitle(sep) && !strings.Contains(cells[0]+cells[1], " ")
		})
		return sep, !belowRow && (s.Header == nil || *s.Header)
	}
	return 0, false
}

// isTitle holds for what can be neither a header nor a row: one cell of words, or a label and its value.
func (l line) isTitle(sep separator) bool {
	cells := l.cells(sep)
	return cells != nil && !isNumber(Fold(l.text)) && (AllEmpty(cells[1:]) || strings.HasSuffix(cells[0].Value(), ":"))
}

// layout is that of the rows below the given titles and header, which is zero if there is none.
func (s Schema) layout(sep separator, titles []line, header line) (l Layout, err error) {
	l = Layout{sep: sep, header: header.text, skip: header.number}
	for _, title := range titles {
		l.titles, l.skip = append(l.titles, Quote(title.text)), max(l.skip, title.number)
	}
	l.padded = slices.ContainsFunc(header.cells(sep), func(c Cell) bool { return c.text != c.Value() })
	names := header.values(sep)
	for len(names) > 0 && names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	for name := range s.Map {
		if !slices.Contains(names, name) {
			return l, fmt.Errorf("--map names %s, which is in no header of this file", Quote(name))
		}
	}
	if l.columns, err = s.bind(names); err != nil && header.number > 0 {
		err = fmt.Errorf("line %d, %s: %w", header.number, Quote(header.text), err)
	}
	return l, err
}
