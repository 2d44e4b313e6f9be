package tabular

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	// numberedPair matches the header of an undirected graph, such as node_1,node_2.
	numberedPair = regexp.MustCompile(`^\D+1\D+2$`)
	sentence     = regexp.MustCompile(`^\s*[^\d\s_][^_]*$`)
)

// detectByPosition is detect for a file with no header, or with one that is not understood.
func (s Schema) detectByPosition(sample, rows []line) (Layout, error) {
	sep := commonSeparator(rows)
	n := s.countTitles(rows, sep)
	if strings.HasPrefix(sample[0].text, "%%MatrixMarket") && len(rows) > 1 {
		n = 1 // the matrix's size
	}
	titles, first := rows[:n], rows[n]

	names, signs := s.headerSigns(rows[n:], sep)
	headed := signs > 0 || s.Columns == nil && s.Positional == nil
	if s.Header != nil {
		headed = *s.Header
	}
	if headed {
		if s.Columns == nil && signs > 1 && numberedPair.MatchString(Fold(first.text)) && len(first.cells(sep)) == 2 {
			s.Columns = s.Positional
		}
		l, err := s.layout(sep, titles, first)
		// One sign is too little to drop a line that nothing else shows to be a header.
		if s.Header == nil && signs > 0 && names < 2 && (err != nil || signs == 1 && s.Columns != nil) {
			err = errors.Join(err, fmt.Errorf("line %d, %s, is unlike the rows below it; start it with # if it is a title, "+
				"pass --header=false if it is a row, or --header if it is a header", first.number, Quote(first.text)))
		}
		return l, err
	}
	if s.Columns != nil || s.Positional == nil {
		return s.layout(sep, titles, line{})
	}

	if i := slices.Index(sample, first); i > 0 && sample[i-1].isComment() { // archives put the header in the last comment
		l, err := s.layout(sep, nil, line{number: sample[i-1].number, text: strings.TrimLeft(sample[i-1].text, "#% ")})
		fits := len(l.columns) == len(first.cells(sep)) && Find(l.columns[:min(len(l.columns), 2)], Unknown) < 0
		if fits && !errors.Is(err, ErrMissing) {
			return l, err
		}
	}
	if mayBeNumbered(rows[n:], sep) {
		return Layout{}, fmt.Errorf("line %d, %s, may start with a row's own id; name the columns with --columns", first.number, Quote(first.text))
	}
	s.Columns = s.Positional
	if !slices.ContainsFunc(rows, func(l line) bool { return len(l.cells(sep)) > 1 }) {
		s.Columns = s.Columns[:1] // so that Check says what is missing
	}
	return s.layout(sep, titles, line{})
}

func (s Schema) countTitles(rows []line, sep separator) int {
	if len(s.Positional) == 1 { // every row is one cell
		return 0
	}
	last := rows[len(rows)-1]
	for n, l := range rows[:min(len(rows), maxPreamble)] {
		// Spaces cut a title into cells. Above numbers it is still no row, nor a header if its width differs.
		prose := sep == spaces && twoNumbers.MatchString(last.text) && sentence.MatchString(l.text) && len(l.cells(sep)) != len(last.cells(sep))
		if !prose && !l.isTitle(sep) {
			return n
		}
	}
	return 0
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
	if s.LikeHeader != nil && s.LikeHeader(ids) {
		return names, names + 1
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
