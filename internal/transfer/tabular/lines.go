package tabular

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxRow holds the largest post even if every character of it is escaped.
	maxRow = 1 << 20

	// SampleRows is how many rows a layout is judged from, unless these other bounds come first.
	SampleRows  = 100
	sampleLines = 50_000
	sampleBytes = 4 * maxRow
)

var errEncoding = errors.New(`the text is not valid UTF-8; save the file as UTF-8 (in Excel, "CSV UTF-8")`)

// line is one line of a file, or the several that a quoted cell spans.
type line struct {
	number int
	text   string
	ending string // as in the file, because a quoted cell keeps it
}

func (l line) isText() bool { return utf8.ValidString(l.text) && !strings.Contains(l.text, "\x00") }

// isBlank also holds for a spreadsheet's empty rows, which keep their separators.
func (l line) isBlank() bool { return strings.TrimLeft(l.text, " \t,;") == "" }

func (l line) isComment() bool {
	text := strings.TrimLeft(l.text, " \t")
	return text != "" && (text[0] == '#' || text[0] == '%') && !errorCell.MatchString(text)
}

// lines reads text a line at a time, with a look ahead at the first few.
type lines struct {
	scanner *bufio.Scanner
	ahead   []line
	count   int
	err     error // why they ended before the file did
}

func openLines(r io.Reader) *lines {
	raw := bufio.NewReader(r)
	r = raw
	magic, err := raw.Peek(2)
	if string(magic) == "\x1f\x8b" {
		r, err = gzip.NewReader(raw)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return &lines{err: fmt.Errorf("read the file: %w", err)}
	}
	scanner := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, maxRow)
	scanner.Split(scanLine)
	return &lines{scanner: scanner}
}

// scanLine is bufio.ScanLines, but it keeps the ending and takes a lone CR as one.
func scanLine(data []byte, atEOF bool) (n int, token []byte, _ error) {
	switch i := bytes.IndexAny(data, "\r\n"); {
	case i >= 0 && bytes.HasPrefix(data[i:], []byte("\r\n")):
		n = i + 2
	case i >= 0 && (data[i] == '\n' || i+1 < len(data)):
		n = i + 1
	case atEOF && len(data) > 0:
		n = len(data)
	default:
		return 0, nil, nil
	}
	return n, data[:n], nil
}

// sample returns the first lines that are not blank, without consuming them.
// Comments come too, but do not count towards the sample's rows.
func (ls *lines) sample() (sample []line) {
	for rows, size := 0, 0; rows < SampleRows && len(ls.ahead) < sampleLines && size < sampleBytes; {
		l, ok := ls.scan()
		if !ok {
			break
		}
		if len(sample) > 0 || !l.isBlank() {
			ls.ahead, size = append(ls.ahead, l), size+len(l.text)
		}
		if !l.isBlank() {
			if sample = append(sample, l); !l.isComment() {
				rows++
			}
		}
	}
	return sample
}

func (ls *lines) next() (l line, ok bool) {
	if len(ls.ahead) == 0 {
		return ls.scan()
	}
	l, ls.ahead = ls.ahead[0], ls.ahead[1:]
	return l, true
}

// scan drops the half line before a read error, since half an id is another id.
func (ls *lines) scan() (line, bool) {
	if ls.err != nil {
		return line{}, false
	}
	more := ls.scanner.Scan()
	whole, err := ls.scanner.Text(), ls.scanner.Err()
	switch text := strings.TrimRight(whole, "\r\n"); {
	case more && (text != whole || err == nil):
		ls.count++
		return line{ls.count, text, whole[len(text):]}, true
	case errors.Is(err, bufio.ErrTooLong):
		ls.err = fmt.Errorf("line %d is longer than 1 MiB", ls.count+1)
	case err != nil:
		ls.err = fmt.Errorf("the file is cut short or unreadable after line %d: %w", ls.count, err)
	}
	return line{}, false
}

// closeQuotes extends a line that ends inside quotes to the end of its row.
func (ls *lines) closeQuotes(row line) (line, error) {
	text, last := []byte(row.text), row
	for len(text) <= maxRow {
		next, ok := ls.next()
		if !ok {
			break
		}
		text, last = append(text, last.ending+next.text...), next
		if strings.Count(next.text, `"`)%2 == 1 {
			return line{row.number, string(text), last.ending}, nil
		}
	}
	return row, fmt.Errorf("a quote is never closed (the row runs to line %d)", last.number)
}
