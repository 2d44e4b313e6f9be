package tabular

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// separator is what parts a row's fields.
type separator rune

const (
	jsonLines separator = 0 // none: each line is an object
	comma     separator = ','
	semicolon separator = ';'
	tab       separator = '\t'
	pipe      separator = '|' // only under a header, since ids often contain one
	spaces    separator = ' ' // any run of spaces and tabs
)

func (s separator) String() string {
	return map[separator]string{
		jsonLines: "JSON Lines", comma: "comma-separated", semicolon: "semicolon-separated",
		tab: "tab-separated", pipe: "pipe-separated", spaces: "space-separated",
	}[s]
}

// split cuts a row into fields. Where no field is quoted, a quote is only text.
func (l line) split(sep separator) ([]field, error) {
	var texts []string
	if sep == spaces {
		l.text = strings.Trim(strings.ReplaceAll(l.text, "\t", " "), " ")
		texts = strings.FieldsFunc(l.text, func(r rune) bool { return r == ' ' })
	} else {
		texts = strings.Split(l.text, string(sep))
	}
	fields := make([]field, len(texts))
	for i, text := range texts {
		if strings.HasPrefix(strings.TrimLeft(text, " "), `"`) {
			return splitQuoted(l.text, sep)
		}
		fields[i].text = text
	}
	return fields, nil
}

var (
	csvBuffers   = sync.Pool{New: func() any { return bufio.NewReader(nil) }}
	paddedQuotes = regexp.MustCompile(` *("[^"]*") *`)
)

func splitQuoted(row string, sep separator) ([]field, error) {
	if sep != spaces && (strings.Contains(row, ` "`) || strings.Contains(row, `" `)) {
		row = paddedQuotes.ReplaceAllString(row, "$1")
	}
	buffer := csvBuffers.Get().(*bufio.Reader)
	defer csvBuffers.Put(buffer)
	// encoding/csv would turn a body's CRLF into LF, so a NUL, which no row holds, stands in for CR.
	buffer.Reset(strings.NewReader(strings.ReplaceAll(row, "\r", "\x00")))
	r := csv.NewReader(buffer)
	r.Comma, r.TrimLeadingSpace = rune(sep), sep == spaces
	texts, err := r.Read()
	if err != nil {
		return nil, fmt.Errorf(`a quote is misplaced or never closed in %s; quote the whole field, and write a quote inside it as ""`, quote(row))
	}
	fields, lines := make([]field, len(texts)), strings.Split(row, "\n")
	for i, text := range texts {
		y, x := r.FieldPos(i)
		fields[i] = field{text: strings.ReplaceAll(text, "\x00", "\r"), quoted: strings.HasPrefix(lines[y-1][x-1:], `"`)}
	}
	return fields, nil
}

// fields is split for a line of the sample, and gives nothing if it is malformed.
func (l line) fields(sep separator) []field {
	fields, _ := l.split(sep)
	return fields
}

// endsInQuotes reports whether a field after the first n is still open at the end of the line.
func (l line) endsInQuotes(sep separator, n int) bool {
	if strings.Count(l.text, `"`)%2 == 0 {
		return false
	}
	closed := line{text: l.text + `"`}.fields(sep)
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

// members cuts a JSON object into names and fields. Unlike encoding/json, this
// package refuses bad escapes and repeated names.
func members(text string) ([]string, []field, error) {
	var object map[string]jsontext.Value
	if err := json.Unmarshal([]byte(text), &object); err != nil {
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return nil, nil, fmt.Errorf("the row is not one JSON object: %w at byte %d", syntax.Err, syntax.ByteOffset+1)
		}
		return nil, nil, fmt.Errorf("the row is not one JSON object, but %s", quote(text))
	}
	names := slices.AppendSeq(make([]string, 0, len(object)), maps.Keys(object))
	slices.Sort(names)
	fields := make([]field, len(names))
	for i, name := range names {
		switch value := object[name]; value.Kind() {
		case '"':
			value, _ = jsontext.AppendUnquote(nil, value) // Unmarshal has checked it
			fields[i] = field{text: string(value), quoted: true}
		case 'n':
		default:
			fields[i] = field{text: string(value), structured: value.Kind() != '0'}
		}
	}
	return names, fields, nil
}
