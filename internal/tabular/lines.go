package tabular

import (
	"bufio"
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

	// A layout is judged from this much of a file.
	sampleRows  = 100
	sampleBytes = 4 * maxRow
)

var (
	errTooLong  = errors.New("the row is longer than 1 MiB")
	errEncoding = errors.New("the text is not valid UTF-8; save the file as UTF-8 (in Excel, \"CSV UTF-8\")")
)

// line is one line of a file.
type line struct {
	number int
	text   string
	ending string // as in the file, because a quoted field keeps it
	err    error  // why the text cannot be trusted
}

// isBlank also holds for a spreadsheet's empty rows, which keep their separators.
func (l line) isBlank() bool {
	for _, r := range l.text {
		if r != ' ' && r != '\t' && r != ',' && r != ';' {
			return false
		}
	}
	return l.err == nil
}

func (l line) isComment() bool {
	text := trimBlanks(l.text)
	return text != "" && (text[0] == '#' || text[0] == '%') && !errorCell.MatchString(text)
}

// lines reads text a line at a time, with a look ahead at the first few.
type lines struct {
	in    *bufio.Reader
	ahead []line
	count int
	buf   []byte
	err   error // io.EOF, or why reading stopped short
}

func openLines(r io.Reader) (*lines, error) {
	raw := bufio.NewReaderSize(r, 64<<10)
	r = raw
	magic, err := raw.Peek(2)
	if string(magic) == "\x1f\x8b" {
		r, err = gzip.NewReader(raw)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("read the file: %w", err)
	}
	return &lines{in: bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))}, nil
}

// sample returns the first lines that are not blank, without consuming them.
// Comments come too, but do not count towards the sample's rows.
func (ls *lines) sample() (sample []line) {
	const overhead = 64 // charged per line, so that empty ones are bounded too
	for rows, size := 0, 0; rows < sampleRows && size < sampleBytes; {
		l, ok := ls.read()
		if !ok {
			break
		}
		if len(sample) == 0 && l.isBlank() {
			continue
		}
		ls.ahead = append(ls.ahead, l)
		size += len(l.text) + overhead
		if !l.isBlank() {
			sample = append(sample, l)
			if !l.isComment() {
				rows++
			}
		}
	}
	return sample
}

// skipTo drops the sampled lines above the given one.
func (ls *lines) skipTo(number int) {
	for len(ls.ahead) > 0 && ls.ahead[0].number < number {
		ls.ahead = ls.ahead[1:]
	}
}

func (ls *lines) next() (line, bool) {
	if len(ls.ahead) == 0 {
		return ls.read()
	}
	l := ls.ahead[0]
	ls.ahead = ls.ahead[1:]
	return l, true
}

// nextRow returns the next line that can start a row. Files joined end to end
// have a BOM at each seam.
func (ls *lines) nextRow() (line, bool) {
	for {
		l, ok := ls.next()
		if l.text = strings.TrimPrefix(l.text, "\ufeff"); !ok || !l.isBlank() {
			return l, ok
		}
	}
}

// failure says why the lines ended, unless the file did.
func (ls *lines) failure() error {
	if ls.err == nil || errors.Is(ls.err, io.EOF) {
		return nil
	}
	return fmt.Errorf("the file is cut short or unreadable after line %d: %w", ls.count, ls.err)
}

// read takes one line, ended by LF, CRLF or CR. Half a line before a read
// error is dropped, since half an id is another id.
func (ls *lines) read() (l line, ok bool) {
	ls.buf = ls.buf[:0]
	for l.ending == "" && ls.fill() {
		chunk, _ := ls.in.Peek(ls.in.Buffered())
		n := 0
		for n < len(chunk) && chunk[n] != '\n' && chunk[n] != '\r' {
			n++
		}
		if len(ls.buf) <= maxRow {
			ls.buf = append(ls.buf, chunk[:n]...)
		}
		_, _ = ls.in.Discard(n) // it is buffered, so this cannot fail
		switch {
		case n == len(chunk):
		case ls.take('\n'):
			l.ending = "\n"
		case ls.take('\r') && ls.take('\n'):
			l.ending = "\r\n"
		default:
			l.ending = "\r"
		}
	}
	if l.ending == "" && (len(ls.buf) == 0 || ls.failure() != nil) {
		return line{}, false
	}
	ls.count++
	l.number, l.text = ls.count, string(ls.buf)
	switch {
	case len(l.text) > maxRow:
		l.err = errTooLong
	case !utf8.ValidString(l.text) || strings.IndexByte(l.text, 0) >= 0:
		l.err = errEncoding // NULs are what UTF-16 without a BOM looks like
	}
	return l, true
}

// fill reports whether there is a byte to read.
func (ls *lines) fill() bool {
	if ls.err == nil && ls.in.Buffered() == 0 {
		_, ls.err = ls.in.Peek(1)
	}
	return ls.err == nil
}

// take consumes the next byte if it is b.
func (ls *lines) take(b byte) bool {
	if !ls.fill() {
		return false
	}
	if got, _ := ls.in.ReadByte(); got == b {
		return true
	}
	_ = ls.in.UnreadByte() // cannot fail straight after ReadByte
	return false
}

func trimBlanks(s string) string {
	for s != "" && (s[0] == ' ' || s[0] == '\t') {
		s = s[1:]
	}
	return s
}
