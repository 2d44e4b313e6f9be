package tabular

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const addHeader = "make the first line a header, such as follower,author with the file's separator"

// detectEdges finds the layout of a sample. Ids can be any words, so a line is
// set aside only on evidence, and doubt is an error.
func detectEdges(sample []line) (Layout, error) {
	rows := slices.DeleteFunc(slices.Clone(sample), func(l line) bool { return l.isComment() || strings.Trim(l.text, filler+" \t,;") == "" })
	if len(rows) == 0 {
		return Layout{sep: comma}, nil
	}
	for _, row := range preamble(rows) {
		if isJSON, err := row.startsJSON(); isJSON {
			return Layout{}, err
		}
	}
	if layout, err := findHeader(rows); layout.names != nil || err != nil {
		return layout, err
	}

	sep, err := chooseSeparator(rows)
	if err != nil {
		return Layout{}, err
	}
	layout := Layout{sep: sep}
	// Archives and NumPy put the header in the last comment.
	if i := slices.Index(sample, rows[0]); i > 0 {
		named := headed(line{text: strings.TrimLeft(sample[i-1].text, "#% ")}, sep)
		if from, to, ok := findEnds(named.names); ok && from+to == 1 && len(named.names) == len(rows[0].fields(sep)) {
			layout = named
		}
	}
	if strings.HasPrefix(sample[0].text, "%%MatrixMarket") {
		return layout.below(rows[:1]), nil // the matrix's size
	}
	titles, err := countTitles(rows, sep)
	return layout.below(rows[:titles]), err
}

// findHeader looks for a line that names both ends of an edge, under nothing but titles.
func findHeader(rows []line) (Layout, error) {
	for _, sep := range []separator{tab, comma, semicolon, pipe, spaces} {
		for i, row := range preamble(rows) {
			layout := headed(row, sep)
			from, to, named := findEnds(layout.names)
			if !named {
				continue
			}
			// Between spaces, titles such as "User follows" and "Edges from one user to another" name both ends too.
			if below, err := chooseSeparator(rows[i+1:]); sep == spaces &&
				(from+to != 1 || strings.ContainsAny(row.text, ",;") || err == nil && (below == comma || below == semicolon)) {
				continue
			}
			edges := slices.DeleteFunc(pairsIn(rows[:i], sep), func(p pair) bool {
				return !p.plain() || p.width != len(row.fields(sep)) || strings.HasSuffix(p.ids[0], ":")
			})
			switch len(edges) { // above several edges, it is an edge itself
			case 0:
				return layout.below(rows[:i]), nil
			case 1, 2:
				return layout, fmt.Errorf("line %d, %s, looks like a header, but line %d, %s, looks like an edge; start titles with #, or %s",
					row.number, quote(row.text), edges[0].number, quote(edges[0].text), addHeader)
			}
		}
	}
	return Layout{}, nil
}

// pair is a line that a separator cuts into two ids or more.
type pair struct {
	line
	ids   [2]string
	bare  string // their unquoted text
	width int
}

func pairsIn(rows []line, sep separator) (pairs []pair) {
	for _, row := range rows {
		fields := row.fields(sep)
		if len(fields) < 2 || slices.ContainsFunc(fields[:2], func(f field) bool { return f.isNull() || f.isPlaceholder() }) {
			continue
		}
		p := pair{line: row, width: len(fields)}
		for i, f := range fields[:2] {
			if p.ids[i] = f.value(); !f.quoted {
				p.bare += f.value()
			}
		}
		pairs = append(pairs, p)
	}
	return pairs
}

func (p pair) plain() bool   { return !strings.ContainsAny(p.bare, " \t,;") }
func (p pair) numeric() bool { return isNumber(p.ids[0]) && isNumber(p.ids[1]) }

func count(pairs []pair, holds func(pair) bool) (n int) {
	for _, p := range pairs {
		if holds(p) {
			n++
		}
	}
	return n
}

// chooseSeparator picks the one that cuts the most rows into plain ids. Spaces
// come last, because ids and titles contain them.
func chooseSeparator(rows []line) (separator, error) {
	best, cut, plain := spaces, 0, 0
	for _, sep := range []separator{tab, comma, semicolon} {
		if pairs := pairsIn(rows, sep); len(pairs)+count(pairs, pair.plain) > cut+plain {
			best, cut, plain = sep, len(pairs), count(pairs, pair.plain)
		}
	}
	switch spaced := pairsIn(rows, spaces); {
	case count(spaced, pair.numeric) > plain, count(spaced, pair.plain) > 2*cut:
		return spaces, nil
	case best != tab && best != spaces && plain == 0 && count(spaced, pair.plain) == len(rows):
		return best, fmt.Errorf("line %d, %s, could be %s or %s; %s", rows[0].number, quote(rows[0].text), best, spaces, addHeader)
	}
	return best, nil
}

// countTitles says how many rows of a file with no known header come before its edges.
func countTitles(rows []line, sep separator) (int, error) {
	// leading counts the rows at the top that pass a test. Digits with no letters are a damaged edge.
	leading := func(isTitle func(line) bool) int {
		return max(0, slices.IndexFunc(preamble(rows), func(l line) bool {
			return !l.isText() || isNumber(fold(l.text)) || !isTitle(l)
		}))
	}

	// Words above nothing but numbers are titles or an unfamiliar header.
	n := leading(func(l line) bool {
		fields := l.fields(sep)
		return !slices.ContainsFunc(fields[:min(len(fields), 2)], func(f field) bool { return isNumber(f.value()) })
	})
	if edges := pairsIn(rows[n:], sep); n > 0 && count(edges, pair.numeric) == len(edges) && len(edges) > len(pairsIn(rows[:n], sep)) {
		return n, checkUnknownHeader(rows[n-1], sep)
	}

	// Otherwise a title is one cell of text.
	n = leading(func(l line) bool { fields := l.fields(sep); return len(fields) > 0 && allEmpty(fields[1:]) })
	edges := pairsIn(rows[n:], sep)
	if edges == nil {
		return 0, nil
	}
	for top := 1; top <= maxPreamble && 2*top < len(edges); top++ {
		if count(edges[:top], func(p pair) bool { return p.unlike(edges[top:], sep) }) == top {
			return 0, fmt.Errorf("line %d, %s, is unlike the edges below it; start it with # if it is a title or header, or else %s",
				edges[0].number, quote(edges[0].text), addHeader)
		}
	}
	return n, nil
}

// titleTraits are common in the words of a title: a capital, a letter, no digit, punctuation, a date.
var titleTraits = []*regexp.Regexp{
	regexp.MustCompile(`\p{Lu}`), regexp.MustCompile(`\pL`), regexp.MustCompile(`^\D*$`),
	regexp.MustCompile(`[ ,;:]`), regexp.MustCompile(`^\d+[-/.]\d+[-/.]\d+$`),
}

// unlike reports whether p has something of a title that none of the edges has, and names no user of theirs.
func (p pair) unlike(edges []pair, sep separator) bool {
	anyID := func(pairs []pair, test func(string) bool) bool {
		return slices.ContainsFunc(pairs, func(p pair) bool { return slices.ContainsFunc(p.ids[:], test) })
	}
	if p.numeric() || anyID(edges, func(id string) bool { return !isNumber(id) && slices.Contains(p.ids[:], id) }) {
		return false
	}
	return sep == spaces && count(edges, func(e pair) bool { return e.width == p.width }) == 0 ||
		slices.ContainsFunc(titleTraits, func(trait *regexp.Regexp) bool {
			return anyID([]pair{p}, trait.MatchString) && !anyID(edges, trait.MatchString)
		})
}

// checkUnknownHeader refuses a header that gives reason to doubt that the first
// two columns are From and To.
func checkUnknownHeader(header line, sep separator) error {
	names := headed(header, sep).names
	if sep == spaces || len(names) < 2 {
		return nil
	}
	first, second := fold(names[0]), fold(names[1])
	if toName.MatchString(first) || fromName.MatchString(second) || (len(names) > 2 && (first == "" || first == "id")) {
		return fmt.Errorf("line %d, %s, does not say who follows whom; name those columns follower and author", header.number, quote(header.text))
	}
	return nil
}
