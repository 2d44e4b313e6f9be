package tabular

import (
	"encoding/hex"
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

// field is one cell of a row. What is quoted is taken exactly as it stands.
// The errors of its conversions are worded to follow its value.
type field struct {
	text        string
	quoted      bool
	structured  bool // a JSON object, array or boolean
	pointsGroup bool // 1.234 may be a thousand and more, as it is where files have semicolons
}

func (f field) value() string {
	if f.quoted {
		return f.text
	}
	return strings.TrimSpace(f.text)
}

// isNull also holds for what databases write for a missing value.
func (f field) isNull() bool {
	v := f.value()
	return v == "" || (!f.quoted && (v == `\N` || v == "NULL"))
}

// filler is what people rule lines with, and write for "nothing here".
const filler = "-–—_=+*.…?#|<>/:~"

func (f field) isPlaceholder() bool {
	v := f.value()
	return !f.quoted && (strings.TrimLeft(v, filler) == "" || strings.EqualFold(v, "n/a") || v == "NaN")
}

func allEmpty(fields []field) bool {
	return !slices.ContainsFunc(fields, func(f field) bool { return f.value() != "" })
}

// What spreadsheets and data frames make of ids: 1.2E+17, 12.0, 1,234 and #N/A.
var (
	reformatted = regexp.MustCompile(`^(\d([.,]\d+)?[eE]\+\d+|\d+[.,]00?|\d{1,3}([,\x{a0}\x{202f}]\d{3})+)$`)
	errorCell   = regexp.MustCompile(`^#(N/A|REF!|DIV/0!|VALUE!|NAME\?|NUM!)`)
)

var errStructured = errors.New("is not a string or a number")

// id reads the id of a user or a post.
func (f field) id() (string, error) {
	v := f.value()
	switch {
	case f.isNull():
		return "", errors.New("is missing")
	case f.structured:
		return "", errStructured
	case strings.ContainsFunc(v, unicode.IsControl):
		return "", errors.New("contains a control character")
	case f.quoted || isNumber(v):
	case f.isPlaceholder():
		return "", errors.New("looks like a placeholder; delete it, or quote it if it is an id")
	case isNumber(v[:1]) && reformatted.MatchString(v), v[0] == '#' && errorCell.MatchString(v):
		return "", errors.New("looks altered by a spreadsheet; save the column as text, or quote the id if it is right")
	case strings.HasSuffix(v, `"`) && strings.Count(v, `"`)%2 == 1:
		return "", errors.New("ends with a stray quote")
	}
	return strings.Clone(v), nil // or it would keep its whole row in memory
}

func (f field) time() (time.Time, error) { return parseTime(strings.TrimSpace(f.text)) }

func (f field) object() (jsontext.Value, error) {
	switch v := jsontext.Value(strings.TrimSpace(f.text)); {
	case string(v) == "null":
		return nil, nil
	case v.Kind() == '{' && v.IsValid():
		return v, nil
	}
	return nil, errors.New("is not a JSON object")
}

var thousands = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}[.,]\d{3}$`)

func (f field) number() (*float64, error) {
	v := strings.TrimSpace(f.text)
	if thousands.MatchString(v) && (f.pointsGroup || strings.Contains(v, ",")) {
		return nil, errors.New("could have a decimal or a thousands mark; write it like 1234 or 1.2340")
	}
	n, err := strconv.ParseFloat(strings.Replace(v, ",", ".", 1), 64)
	if err != nil || math.IsInf(n, 0) || math.IsNaN(n) {
		return nil, errors.New("is not a plain number; write it like 1234.5")
	}
	return &n, nil
}

func (f field) digest() ([]byte, error) {
	sum, err := hex.DecodeString(f.value())
	if err != nil {
		return nil, errors.New("is not hexadecimal")
	}
	return sum, nil
}

// flag takes a time as true, which is how a deleted_at column says it.
func (f field) flag() (bool, error) {
	switch strings.ToLower(strings.TrimSpace(f.text)) {
	case "false", "f", "no", "n", "0":
		return false, nil
	case "true", "t", "yes", "y", "1":
		return true, nil
	}
	t, err := f.time()
	if err != nil {
		return false, errors.New("is neither true nor false")
	}
	return t.Unix() > 0, nil
}
