package tabular

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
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

// numberedPair matches the header of an undirected graph, such as node_1,node_2.
var numberedPair = regexp.MustCompile(`^\D+1\D+2$`)

// detectByPosition is detect for a file with no header, or with one that is not understood.
func (s Schema) detectByPosition(sample, rows []line) (Layout, error) {
	sep, last := commonSeparator(rows), rows[len(rows)-1]
	// Spaces cut a title into cells. Above numbers it is still no row, nor a header of another width.
	n := max(0, slices.IndexFunc(rows[:min(len(rows), maxPreamble)], func(l line) bool {
		prose := sep == spaces && twoNumbers.MatchString(last.text) && sentence.MatchString(l.text) && len(l.cells(sep)) != len(last.cells(sep))
		return len(s.Positional) == 1 || !prose && !l.isTitle(sep)
	}))
	if strings.HasPrefix(sample[0].text, "%%MatrixMarket") && len(rows) > 1 {
		n = 1 // the matrix's size
	}
	first := rows[n]
	names, signs := s.headerSigns(rows[n:], sep)
	isHeader := signs > 0 || s.Columns == nil && s.Positional == nil
	if s.Header != nil {
		isHeader = *s.Header
	}
	if isHeader {
		if s.Columns == nil && signs > 1 && numberedPair.MatchString(Fold(first.text)) && len(first.cells(sep)) == 2 {
			s.Columns = s.Positional
		}
		l, err := s.layout(sep, rows[:n], first)
		if s.Header == nil && signs > 0 && names < 2 && (err != nil || signs == 1 && s.Columns != nil) {
			err = errors.Join(err, fmt.Errorf("line %d, %s, is unlike the rows below it; start it with # if it is a title, "+
				"pass --header=false if it is a row, or --header if it is a header", first.number, Quote(first.text)))
		}
		return l, err
	}
	if s.Columns != nil || s.Positional == nil {
		return s.layout(sep, rows[:n], line{})
	}
	if i := slices.Index(sample, first); i > 0 && sample[i-1].isComment() { // archives put the header in the last comment
		comment := line{number: sample[i-1].number, text: strings.TrimLeft(sample[i-1].text, "#% ")}
		if l, err := s.layout(sep, nil, comment); !errors.Is(err, ErrMissing) && len(l.columns) == len(first.cells(sep)) &&
			Find(l.columns[:min(len(l.columns), 2)], Unknown) < 0 {
			return l, err
		}
	}
	if !slices.ContainsFunc(rows, func(l line) bool { return len(l.cells(sep)) > 1 }) {
		s.Positional = s.Positional[:1] // so that Check says what is missing
	}
	if mayBeNumbered(rows[n:], sep) {
		return Layout{}, fmt.Errorf("line %d, %s, may start with a row's own id; name the columns with --columns", first.number, Quote(first.text))
	}
	s.Columns = s.Positional
	return s.layout(sep, rows[:n], line{})
}

// mayBeNumbered reports whether the first column never repeats, and the third could be an id like the second.
func mayBeNumbered(rows []line, sep separator) (alike bool) {
	const timeDigits = 9
	seen := map[string]bool{}
	for _, row := range rows {
		if v := row.values(sep); len(v) > 2 {
			if seen[v[0]] {
				return false
			}
			seen[v[0]] = true
			alike = alike || isNumber(v[1]) && isNumber(v[2]) && (len(v[2]) < timeDigits || len(v[1]) >= timeDigits)
		}
	}
	return alike
}

var (
	sentence = regexp.MustCompile(`^\s*[^\d\s_][^_]*$`)
	// columnWord matches names of columns that no field has, as against people's ids.
	columnWord = regexp.MustCompile(`^\D*((?i:follow\D*|[_ ](id|at))|Id)$`)
	// wordTraits are common in titles and headers: a capital, a letter, no digit, punctuation, a date.
	wordTraits = []*regexp.Regexp{
		regexp.MustCompile(`\p{Lu}`), regexp.MustCompile(`\pL`), regexp.MustCompile(`^\D*$`), regexp.MustCompile(`[ ,;:]`), dateLike,
	}
)

// headerSigns counts the reasons to think that the first of the rows is not one, and how many
// of those are names of columns in it.
func (s Schema) headerSigns(rows []line, sep separator) (names, signs int) {
	ids := make([][]string, len(rows)) // of the first two cells of each row
	for i, row := range rows {
		for j, c := range row.cells(sep) {
			if _, err := c.ID(); j < 2 && err == nil {
				ids[i] = append(ids[i], c.Value())
			}
		}
	}
	first, below := ids[0], slices.Concat(ids[1:]...)
	if slices.ContainsFunc(first, func(id string) bool { return slices.Contains(below, id) && !isNumber(id) }) ||
		isNumber(Fold(rows[0].text)) {
		return 0, 0
	}
	for _, name := range rows[0].values(sep) {
		if f := s.field(name); !f.Many || columnWord.MatchString(name) {
			names++
		}
	}
	if first != nil && isNumber(strings.Join(below, "")) && !slices.ContainsFunc(first, isNumber) {
		return names, names + 2
	}
	// Titles share their traits, so the next few lines may be passed over.
	for top := 1; s.Positional != nil && top <= maxPreamble && 2*top < len(ids); top++ {
		for _, trait := range wordTraits {
			lacks := func(row []string) bool { return !slices.ContainsFunc(row, trait.MatchString) }
			if !slices.ContainsFunc(ids[:top], lacks) && lacks(slices.Concat(ids[top:]...)) {
				return names, names + 1
			}
		}
	}
	return names, names
}
