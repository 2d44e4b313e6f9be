// Package cursor turns positions into the opaque strings that clients hand back.
package cursor

import (
	"encoding/base64"
	"encoding/binary"

	"github.com/fanline/fanline/internal/platform/fault"
)

// Kind is a cursor's first byte. It names both the use and the format: a new format takes a new Kind.
type Kind byte

// The kinds of cursor.
const (
	Page      Kind = 1
	FirstSync Kind = 2 // as release 0.1 wrote it; apps may have stored some
	List      Kind = 4
	Sync      Kind = 5
	Home      Kind = 6
	Top       Kind = 7
)

// Encode writes values as varints.
func Encode(kind Kind, values ...int64) string {
	raw := append(make([]byte, 0, 64), byte(kind))
	for _, v := range values {
		raw = binary.AppendUvarint(raw, uint64(v))
	}
	return base64.RawURLEncoding.EncodeToString(raw)
}

// Decode reads the cursor given in field. It has least to most values, none of them negative.
func Decode(kind Kind, field, text string, least, most int) ([]int64, error) {
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(raw) == 0 || raw[0] != byte(kind) {
		return nil, Invalid(field)
	}
	var values []int64
	for raw = raw[1:]; len(raw) > 0; {
		v, n := binary.Uvarint(raw)
		if n <= 0 || int64(v) < 0 || len(values) == most {
			return nil, Invalid(field)
		}
		values, raw = append(values, int64(v)), raw[n:]
	}
	if len(values) < least {
		return nil, Invalid(field)
	}
	return values, nil
}

// Invalid is the refusal of a cursor that Fanline did not issue for this use.
func Invalid(field string) error {
	return fault.New(fault.Invalid, field, "is not a cursor for this call; pass back, unchanged, one that it returned")
}
