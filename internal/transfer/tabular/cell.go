package tabular

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"
)

// Cell is one value of a row. What is quoted is taken exactly as it stands. The errors of its
// conversions are worded to follow its value.
type Cell struct {
	text       string
	quoted     bool
	structured bool // a JSON object, array or boolean
	sep        separator
}

// CellOf is a cell that holds exactly text.
func CellOf(text string) Cell { return Cell{text: text, quoted: true} }

// Value is the cell's text without padding.
func (c Cell) Value() string {
	if c.quoted {
		return c.text
	}
	return strings.TrimSpace(c.text)
}

// IsNull also holds for what databases write for a missing value.
func (c Cell) IsNull() bool {
	v := c.Value()
	return v == "" || (!c.quoted && (v == `\N` || v == "NULL"))
}

// AllEmpty reports whether none of the cells holds anything.
func AllEmpty(cells []Cell) bool {
	return !slices.ContainsFunc(cells, func(c Cell) bool { return c.Value() != "" })
}

// filler is what people rule lines with, and write for "nothing here".
const filler = "-–—_=+*.…?#|<>/:~`"

var (
	// What spreadsheets and data frames make of ids: 1.2E+17, 12.0, 1,234 and #N/A.
	reformatted = regexp.MustCompile(`^(\d([.,]\d+)?[eE]\+\d+|\d+[.,]00?|\d{1,3}([,\x{a0}\x{202f}]\d{3})+)$`)
	errorCell   = regexp.MustCompile(`^#(N/A|REF!|DIV/0!|VALUE!|NAME\?|NUM!)`)

	dateLike  = regexp.MustCompile(`^(\d{1,4}([-/.]\d\d?[-/.]\d{1,4}|:\d\d)([T :][\d:.+ AMPTUCZ-]*)?)$`)
	thousands = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}[.,]\d{3}$`)
	// copyEscaped matches text whose every backslash is one of the escapes of Postgres and MySQL dumps.
	copyEscaped = regexp.MustCompile(`^([^\\]*\\[\\nrt])+[^\\]*$`)

	errStructured = errors.New("is not a string or a number")
)

// ID reads the id of a user or a post.
func (c Cell) ID() (string, error) {
	v := c.Value()
	switch {
	case c.IsNull():
		return "", errors.New("is missing")
	case c.structured:
		return "", errStructured
	case strings.ContainsFunc(v, unicode.IsControl):
		return "", errors.New("contains a control character")
	case c.quoted || isNumber(v):
	case strings.TrimLeft(v, filler) == "" || strings.EqualFold(v, "n/a") || v == "NaN":
		return "", errors.New("looks like a placeholder; delete it, or quote it if it is an id")
	case isNumber(v[:1]) && reformatted.MatchString(v), v[0] == '#' && errorCell.MatchString(v):
		return "", errors.New("looks altered by a spreadsheet; save the column as text, or quote the id if it is right")
	case strings.HasSuffix(v, `"`) && strings.Count(v, `"`)%2 == 1:
		return "", errors.New("ends with a stray quote")
	case c.sep == spaces && strings.ContainsAny(v, ",;"):
		return "", errors.New("does not fit a space-separated file; quote it if it is an id")
	}
	return strings.Clone(v), nil // or it would keep its whole row in memory
}

// Text reads free text.
func (c Cell) Text() (string, error) {
	switch {
	case c.structured:
		return "", errStructured
	case !c.quoted && (c.text == `\N` || c.sep == tab && strings.Contains(c.text, `\`) && copyEscaped.MatchString(c.text)):
		return "", Doubtf("has the escapes of a database's text dump; export it as CSV, as with COPY … TO STDOUT CSV HEADER, or quote the cell")
	}
	return strings.Clone(c.text), nil
}

// JSON returns a JSON file's value as it is, and any other as a string.
func (c Cell) JSON() (jsontext.Value, error) {
	if c.sep == jsonLines && !c.quoted {
		return jsontext.Value(c.text), nil
	}
	text, err := c.Text()
	if err != nil {
		return nil, err
	}
	return jsontext.AppendQuote(nil, text)
}

// Time reads any spelling that has only one meaning. A time with no zone is UTC.
func (c Cell) Time() (time.Time, error) { return parseTime(strings.TrimSpace(c.text)) }

// IsDate reports whether the cell is written like a date or a time of day, even an ambiguous one.
func (c Cell) IsDate() bool {
	return c.text != "" && c.text[0] <= '9' && dateLike.MatchString(c.Value())
}

// Number reads a number with a decimal point or comma.
func (c Cell) Number() (float64, error) {
	v := strings.TrimSpace(c.text)
	if (c.sep == semicolon || strings.Contains(v, ",")) && thousands.MatchString(v) {
		return 0, errors.New("could have a decimal or a thousands mark; write it like 1234 or 1.2340")
	}
	n, err := strconv.ParseFloat(strings.Replace(v, ",", ".", 1), 64)
	if err != nil || math.IsInf(n, 0) || math.IsNaN(n) {
		return 0, errors.New("is not a plain number; write it like 1234.5")
	}
	return n, nil
}
