package tabular

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const timeAdvice = "write it like 2024-03-01T14:30:00Z"

var (
	errNotTime       = errors.New("is not a time that can be read; " + timeAdvice)
	errDayOrMonth    = errors.New("could have the day or the month first; " + timeAdvice)
	errUnclearNumber = errors.New("is not clearly Unix seconds or milliseconds; " + timeAdvice)

	// Zone names other than UTC and GMT are left over and refused: CST is three zones.
	clockPattern = regexp.MustCompile(`(?:^|[T ])(\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)? ?([AP]M)? ?(?:Z|UTC|GMT)? ?(?:([+-]\d\d):?(\d\d)?(?: [A-Z]{3,4}$)?)?`)
	dateFiller   = regexp.MustCompile(`\b(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|AT)\b|(\d)(?:ST|ND|RD|TH)\b`)

	dateLayouts = []string{
		"2006 1 2", "2 1 2006", "1 2 2006", "2006 Jan 2",
		"2 Jan 2006", "Jan 2 2006", "2 January 2006", "January 2 2006",
	}
)

func parseTime(s string) (time.Time, error) {
	if t, err := time.Parse(time.RFC3339, s); err == nil {
		return t.UTC(), nil
	}
	if t, err := time.Parse(time.DateTime, s); err == nil {
		return t, nil
	}
	if whole, fraction, _ := strings.Cut(s, "."); isNumber(whole) && isNumber(fraction+"0") {
		return parseNumericTime(whole, fraction)
	}

	s = strings.ToUpper(strings.Join(strings.Fields(s), " "))
	clock, clockLayout := "0:00:00+0000", "15:04:05-0700"
	if m := clockPattern.FindStringSubmatch(s); m != nil {
		s = strings.Replace(s, m[0], " ", 1)
		clock = m[1] + cmp.Or(m[2], ":00") + m[3] + cmp.Or(m[4], "+00") + cmp.Or(m[5], "00")
		if m[3] != "" {
			clockLayout = "3:04:05PM-0700"
		}
	}
	date := strings.Join(strings.FieldsFunc(dateFiller.ReplaceAllString(s, "$1"), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r)
	}), " ")

	found, err := time.Time{}, errNotTime
	for _, layout := range dateLayouts {
		if t, mismatch := time.Parse(layout+" "+clockLayout, date+" "+clock); mismatch == nil {
			if err == nil && !t.Equal(found) {
				return time.Time{}, errDayOrMonth
			}
			found, err = t.UTC(), nil
		}
	}
	return found, err
}

// parseNumericTime tells units apart by length. A short number could as well be
// a year or a spreadsheet's count of days.
func parseNumericTime(whole, fraction string) (time.Time, error) {
	switch n := len(whole); {
	case (n == 8 || n == 14) && fraction == "":
		if t, err := time.Parse("20060102150405"[:n], whole); err == nil {
			return t, nil
		}
	case n == 12 && whole < "3": // 202403011430 is also a millisecond in 1976
	case n == 9, n == 10, n == 12, n == 13, n == 16, n == 19:
		cut := 10 - (19-n)%3 // the seconds have nine or ten digits
		seconds, _ := strconv.ParseInt(whole[:cut], 10, 64)
		nanos, _ := strconv.ParseInt((whole[cut:] + fraction + "000000000")[:9], 10, 64)
		return time.Unix(seconds, nanos).UTC(), nil
	}
	return time.Time{}, errUnclearNumber
}
