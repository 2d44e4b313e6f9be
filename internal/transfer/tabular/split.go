package tabular

import (
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// separator is what parts a row's cells.
type separator rune

const (
	jsonLines separator = 0 // none: each line is an object
	comma     separator = ','
	semicolon separator = ';'
	tab       separator = '\t'
	pipe      separator = '|' // only under a header, since ids often contain one
	spaces    separator = ' ' // any run of spaces and tabs
)

var separatorNames = map[separator]string{
	jsonLines: "JSON Lines", comma: "comma-separated", semicolon: "semicolon-separated",
	tab: "tab-separated", pipe: "pipe-separated", spaces: "space-separated",
}

var (
	twoNumbers = regexp.MustCompile(`^\s*\d+( |\t[ \t])\s*\d`)
	weighted   = regexp.MustCompile(`^\s*([^\s,;]+ +){2}\d`) // any comma is the weight's
	firstMark  = regexp.MustCompile(`^(?:"[^"]*"|[^",;])*([,;])`)
)

// commonSeparator returns the one that most of the rows have. Spaces come last, since ids contain them.
func commonSeparator(rows []line) separator {
	votes, best := map[separator]int{}, comma
	for _, row := range rows {
		sep := spaces
		switch mark := firstMark.FindStringSubmatch(row.text); {
		case twoNumbers.MatchString(row.text), weighted.MatchString(row.text):
		case strings.Contains(row.text, "\t"):
			sep = tab
		case mark != nil:
			sep = separator(mark[1][0])
		case len(row.cells(spaces)) < 2:
			continue
		}
		if votes[sep]++; votes[sep] >= votes[best] {
			best = sep
		}
	}
	return best
}

// split cuts a row into cells. Where no cell is quoted, a quote is only text.
func (l line) split(sep separator) ([]Cell, error) {
	var texts []string
	if sep == spaces {
		l.text = strings.Trim(strings.ReplaceAll(l.text, "\t", " "), " ")
		texts = strings.FieldsFunc(l.text, func(r rune) bool { return r == ' ' })
	} else {
		texts = strings.Split(l.text, string(sep))
	}
	cells := make([]Cell, len(texts))
	for i, text := range texts {
		if strings.HasPrefix(strings.TrimLeft(text, " "), `"`) {
			return splitQuoted(l.text, sep)
		}
		cells[i].text = text
	}
	return cells, nil
}

var paddedQuotes = regexp.MustCompile(` *("[^"]*") *`)

func splitQuoted(row string, sep separator) ([]Cell, error) {
	if sep != spaces && (strings.Contains(row, ` "`) || strings.Contains(row, `" `)) {
		row = paddedQuotes.ReplaceAllString(row, "$1")
	}
	// encoding/csv would turn a body's CRLF into LF, so a NUL, which no row holds, stands in for CR.
	r := csv.NewReader(strings.NewReader(strings.ReplaceAll(row, "\r", "\x00")))
	r.Comma, r.TrimLeadingSpace = rune(sep), sep == spaces
	texts, err := r.Read()
	if err != nil {
		return nil, fmt.Errorf(`a quote is misplaced or never closed in %s; quote the whole cell, and write a quote inside it as ""`, Quote(row))
	}
	cells, lines := make([]Cell, len(texts)), strings.Split(row, "\n")
	for i, text := range texts {
		y, x := r.FieldPos(i)
		cells[i] = Cell{text: strings.ReplaceAll(text, "\x00", "\r"), quoted: strings.HasPrefix(lines[y-1][x-1:], `"`)}
	}
	return cells, nil
}

// cells is split for a line of the sample, and gives nothing if it is malformed.
func (l line) cells(sep separator) []Cell {
	cells, _ := l.split(sep)
	return cells
}

func (l line) values(sep separator) (values []string) {
	for _, c := range l.cells(sep) {
		values = append(values, c.Value())
	}
	return values
}

// endsInQuotes reports whether a cell after the first n is still open at the end of the line.
func (l line) endsInQuotes(sep separator, n int) bool {
	if strings.Count(l.text, `"`)%2 == 0 {
		return false
	}
	closed := line{text: l.text + `"`}.cells(sep)
	return len(closed) > n && closed[len(closed)-1].quoted
}

// startsObject does not match an id in braces, as Windows writes a GUID.
var startsObject = regexp.MustCompile(`^\{\s*"`)

// startsJSON reports whether l starts JSON, with an error unless that is JSON Lines.
func (l line) startsJSON() (bool, error) {
	text := strings.TrimSpace(l.text)
	if text == "[" || text == "{" || strings.HasPrefix(text, `[{`) {
		return true, fmt.Errorf("line %d starts a JSON array or an indented object; put one object on each line, as jq -c does", l.number)
	}
	return startsObject.MatchString(text), nil
}

// members cuts a JSON object into names and cells. Unlike encoding/json, this
// package refuses bad escapes and repeated names.
func members(text string) ([]string, []Cell, error) {
	var object map[string]jsontext.Value
	if err := json.Unmarshal([]byte(text), &object); err != nil {
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return nil, nil, fmt.Errorf("the row is not one JSON object: %w at byte %d", syntax.Err, syntax.ByteOffset+1)
		}
		return nil, nil, fmt.Errorf("the row is not one JSON object, but %s", Quote(text))
	}
	names := slices.AppendSeq(make([]string, 0, len(object)), maps.Keys(object))
	slices.Sort(names)
	cells := make([]Cell, len(names))
	for i, name := range names {
		switch value := object[name]; value.Kind() {
		case '"':
			value, _ = jsontext.AppendUnquote(nil, value) // Unmarshal has checked it
			cells[i] = Cell{text: string(value), quoted: true}
		case 'n':
		default:
			cells[i] = Cell{text: string(value), structured: value.Kind() != '0'}
		}
	}
	return names, cells, nil
}
