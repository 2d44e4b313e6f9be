package tabular

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Only this many lines can be titles or the header.
const maxPreamble = 10

const addHeader = "make the first line a header, such as follower,author with the file's separator"

// edgeLayout says where an edge list's ids are.
type edgeLayout struct {
	sep        Separator
	from, to   int
	header     []field
	headerText string
	titles     []string
	firstLine  int
}

func (e *edgeLayout) describe() Layout {
	l := Layout{Separator: e.sep, Titles: e.titles}
	if e.header != nil {
		l.Columns = []string{e.header[e.from].value(), e.header[e.to].value()}
	}
	for i, name := range e.header {
		if i != e.from && i != e.to && !name.isNull() {
			l.Ignored = append(l.Ignored, name.value())
		}
	}
	return l
}

// detectEdges finds the layout of a sample. Ids can be any words, so a line is
// set aside only on evidence, and doubt is an error.
func detectEdges(sample []line) (edgeLayout, error) {
	rows := slices.DeleteFunc(slices.Clone(sample), line.isComment)
	if len(rows) == 0 {
		return edgeLayout{sep: Spaces, to: 1}, nil
	}
	if e, found, err := findHeader(rows); found || err != nil {
		return e, err
	}

	sep, err := chooseSeparator(rows)
	if err != nil {
		return edgeLayout{}, err
	}
	e := edgeLayout{sep: sep, to: 1}
	// Archives and NumPy put the header in the last comment.
	if i := slices.Index(sample, rows[0]); i > 0 {
		named, ok := edgeHeader(strings.TrimLeft(sample[i-1].text, "#% "), sep)
		if ok && named.from+named.to == 1 && len(named.header) == len(split(rows[0].text, sep)) {
			e = named
		}
	}
	titles, err := countTitles(rows, sep)
	if strings.HasPrefix(sample[0].text, "%%MatrixMarket") {
		titles = 1 // the matrix's size
	}
	for _, row := range rows[:titles] {
		e.titles, e.firstLine = append(e.titles, row.text), row.number+1
	}
	return e, err
}

// findHeader tries spaces last, and only if the rows agree, because a title
// such as "User follows" reads as a header between spaces.
func findHeader(rows []line) (e edgeLayout, found bool, err error) {
	for _, sep := range []Separator{Tab, Comma, Semicolon, Pipe, Spaces} {
		for i, row := range rows[:min(len(rows), maxPreamble)] {
			if e, found = edgeHeader(row.text, sep); !found {
				continue
			}
			if below, err := chooseSeparator(rows[i+1:]); sep == Spaces && err == nil && (below == Comma || below == Semicolon) {
				continue
			}
			e.firstLine = row.number + 1
			if found, err = e.takeTitles(rows[:i], row); found || err != nil {
				return e, found, err
			}
		}
	}
	return edgeLayout{}, false, nil
}

// Column names, folded. A plain "user" is whichever end the other column is not.
var (
	fromName = columnName("follower|from|source|src|subscriber|reader|fan|muter|blocker")
	toName   = columnName("author|followee|followed|following|follows|to|target|dst|dest|destination|" +
		"leader|publisher|creator|friend|muted|mutee|blocked|blockee|other")
	userName = columnName("user|account|member|profile|feed|uid")
)

func columnName(stems string) *regexp.Regexp {
	return regexp.MustCompile(`^(user)?(` + stems + `)s?(user|account|node|profile)?(id|uuid|name|handle)?$`)
}

// edgeHeader reads text as a header, if it names both ends of an edge.
func edgeHeader(text string, sep Separator) (edgeLayout, bool) {
	e := edgeLayout{sep: sep, header: split(text, sep), headerText: text}
	if sep == Spaces && strings.ContainsAny(text, ",;") {
		return e, false
	}
	// Between spaces, a title such as "Edges from one user to another" names both ends too.
	found := e.findEnds()
	return e, found && (sep != Spaces || e.from+e.to == 1)
}

// findEnds sets the columns from the header, and reports whether it names both.
func (e *edgeLayout) findEnds() bool {
	// Where an end has both an id and a name column, the id is the one meant.
	column := func(pattern *regexp.Regexp) int {
		found := -1
		for i, f := range e.header {
			name := fold(f.text)
			if pattern.MatchString(name) && (found < 0 || strings.HasSuffix(name, "id") && !strings.HasSuffix(fold(e.header[found].text), "id")) {
				found = i
			}
		}
		return found
	}
	e.from, e.to = column(fromName), column(toName)
	if e.from < 0 {
		e.from = column(userName)
	} else if e.to < 0 {
		e.to = column(userName)
	}
	return e.from >= 0 && e.to >= 0
}

// takeTitles accepts the lines above a header as titles, unless they look like
// edges. Several such lines show that the header is an edge itself.
func (e *edgeLayout) takeTitles(above []line, header line) (bool, error) {
	var edgeLike []line
	for _, row := range above {
		e.titles = append(e.titles, row.text)
		if p, ok := leadingPair(row, e.sep); ok && p.plain() && p.width == len(e.header) && !strings.HasSuffix(p.ids[0], ":") {
			edgeLike = append(edgeLike, row)
		}
	}
	if n := len(edgeLike); n == 0 || n > 2 {
		return n == 0, nil
	}
	return false, fmt.Errorf("line %d, %s, looks like a header, but line %d, %s, looks like an edge; start titles with #, or %s",
		header.number, quote(header.text), edgeLike[0].number, quote(edgeLike[0].text), addHeader)
}

// pair is the first two fields of a line, as one separator cuts it.
type pair struct {
	ids   [2]string
	bare  string // their unquoted text
	width int
}

func leadingPair(l line, sep Separator) (p pair, ok bool) {
	fields := split(l.text, sep)
	if len(fields) < 2 || fields[0].value() == "" || fields[1].value() == "" {
		return p, false
	}
	p.width = len(fields)
	for i, f := range fields[:2] {
		if p.ids[i] = f.value(); !f.quoted {
			p.bare += f.value()
		}
	}
	return p, true
}

func (p pair) plain() bool   { return !strings.ContainsAny(p.bare, " \t,;") }
func (p pair) numeric() bool { return isNumber(p.ids[0]) && isNumber(p.ids[1]) }
func (p pair) worded() bool  { return !isNumber(p.ids[0]) && !isNumber(p.ids[1]) }

// tally counts the rows that a separator cuts into two ids, and those ids' kinds.
type tally struct{ pairs, plain, numeric, withDigits, narrow int }

const digits = "0123456789"

func count(rows []line, sep Separator) (t tally) {
	add := func(n *int, holds bool) {
		if holds {
			*n++
		}
	}
	for _, row := range rows {
		if p, ok := leadingPair(row, sep); ok {
			t.pairs++
			add(&t.plain, p.plain())
			add(&t.numeric, p.numeric())
			add(&t.withDigits, strings.ContainsAny(p.ids[0], digits) && strings.ContainsAny(p.ids[1], digits))
			add(&t.narrow, p.width == 2)
		}
	}
	return t
}

// chooseSeparator picks the one that cuts the most rows into plain ids. Spaces
// come last, because ids and titles contain them.
func chooseSeparator(rows []line) (Separator, error) {
	best, score := Spaces, tally{}
	for _, sep := range []Separator{Tab, Comma, Semicolon} {
		if t := count(rows, sep); t.pairs+t.plain > score.pairs+score.plain {
			best, score = sep, t
		}
	}
	switch spaces := count(rows, Spaces); {
	case spaces.numeric > score.plain, spaces.plain > 2*score.pairs:
		return Spaces, nil
	case best != Tab && best != Spaces && score.plain == 0 && spaces.plain == len(rows):
		return best, fmt.Errorf("line %d, %s, could be %s or %s; %s", rows[0].number, quote(rows[0].text), best, Spaces, addHeader)
	}
	return best, nil
}

// countTitles says how many rows of a file with no known header come before its edges.
func countTitles(rows []line, sep Separator) (int, error) {
	// Words above nothing but numbers are titles or an unfamiliar header.
	top := rows[:min(len(rows), maxPreamble)]
	first := slices.IndexFunc(top, func(l line) bool { p, ok := leadingPair(l, sep); return ok && !p.worded() })
	if first > 0 && !slices.ContainsFunc(rows[:first], holdsNumber) {
		t := count(rows[first:], sep)
		if above := count(rows[:first], sep); t.numeric == t.pairs && t.pairs > above.pairs {
			return first, checkUnknownHeader(rows[first-1], sep)
		}
	}

	// Otherwise a title is one cell of text.
	first = slices.IndexFunc(top, func(l line) bool {
		fields := split(l.text, sep)
		return l.err != nil || len(fields) == 0 || holdsNumber(l) || !allEmpty(fields[1:])
	})
	if first < 0 || count(rows[first:], sep).pairs == 0 {
		return 0, nil
	}
	p, ok := leadingPair(rows[first], sep)
	rest := count(rows[first+1:], sep)
	unlike := (!p.plain() && rest.plain == rest.pairs) ||
		(!strings.ContainsAny(p.ids[0]+p.ids[1], digits) && rest.withDigits == rest.pairs) ||
		(sep == Spaces && p.width > 2 && p.worded() && rest.narrow == rest.pairs)
	if ok && unlike && rest.pairs > 2 {
		return 0, fmt.Errorf("line %d, %s, is unlike the edges below it; start it with # if it is a title or header, or else %s",
			rows[first].number, quote(rows[first].text), addHeader)
	}
	return first, nil
}

// holdsNumber reports whether a line has digits and no letters, like a damaged edge and unlike a title.
func holdsNumber(l line) bool { return isNumber(fold(l.text)) }

// checkUnknownHeader refuses a header that gives reason to doubt that the first
// two columns are From and To.
func checkUnknownHeader(header line, sep Separator) error {
	names := split(header.text, sep)
	if sep == Spaces || len(names) < 2 || allEmpty(names[1:]) {
		return nil
	}
	first, second := fold(names[0].text), fold(names[1].text)
	if toName.MatchString(first) || fromName.MatchString(second) || (len(names) > 2 && (first == "" || first == "id")) {
		return fmt.Errorf("line %d, %s, does not say who follows whom; name those columns follower and author", header.number, quote(header.text))
	}
	return nil
}
