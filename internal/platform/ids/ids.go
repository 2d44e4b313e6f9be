// Package ids defines how users, feeds and posts are identified.
package ids

import (
	"encoding/binary"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/fanline/fanline/internal/platform/fault"
)

// User is the internal number of a user, never reused. Zero is nobody.
type User int64

// Feed is the internal number of a feed. Timelines and deliveries know feeds only by this, and
// nothing of their owners.
type Feed int64

// Post identifies a post. Ids order by creation time. Zero is no post.
type Post int64

// Arrival orders posts by when they were accepted. It is on the scale of ids, and equals a post's
// own unless the post was backdated, when it is higher.
type Arrival int64

const (
	// MaxFeed is above every feed.
	MaxFeed Feed = math.MaxInt64
	// MaxPost is above every post.
	MaxPost Post = math.MaxInt64
	// MaxNameBytes bounds user ids and external ids as the app spells them.
	MaxNameBytes = 128

	sequenceBits = 11
)

func (p Post) String() string { return strconv.FormatInt(int64(p), 10) }

// Time is the instant that the id encodes.
func (p Post) Time() time.Time { return time.UnixMicro(int64(p >> sequenceBits)).UTC() }

// ParsePost reads the post id given in field.
func ParsePost(field, text string) (Post, error) {
	n, err := strconv.ParseUint(text, 10, 63)
	if err != nil || n == 0 {
		return 0, fault.New(fault.Invalid, field, "must be a post id, the string of digits that creating the post returned")
	}
	return Post(n), nil
}

// CheckName reports whether the text given in field can be a user id or an external id.
func CheckName(field, name string) error {
	switch {
	case name == "" || len(name) > MaxNameBytes:
		return fault.New(fault.Invalid, field, "must be 1 to %d bytes long, not %d", MaxNameBytes, len(name))
	case !utf8.ValidString(name):
		return fault.New(fault.Invalid, field, "must be UTF-8")
	case strings.ContainsFunc(name, unicode.IsControl):
		return fault.New(fault.Invalid, field, "must not contain control characters")
	}
	return nil
}

// CheckNewUser reports whether a well-formed user id, given in field, may go to a new user.
func CheckNewUser(field, name string) error {
	if name == "." || name == ".." {
		return fault.New(fault.Invalid, field, "must not be %q, which browsers and proxies turn into another path", name)
	}
	return nil
}

// Pack appends ids to dst as 8 big-endian bytes each, the form of Postgres's int8send.
func Pack[T ~int64](dst []byte, ids ...T) []byte {
	for _, id := range ids {
		dst = binary.BigEndian.AppendUint64(dst, uint64(id))
	}
	return dst
}

// At returns one of the packed ids.
func At[T ~int64](packed []byte, i int) T { return T(binary.BigEndian.Uint64(packed[8*i:])) }

// Unpack reverses Pack.
func Unpack[T ~int64](packed []byte) []T {
	ids := make([]T, len(packed)/8)
	for i := range ids {
		ids[i] = At[T](packed, i)
	}
	return ids
}

// Ints converts ids to the slice type that the Postgres driver encodes without reflection.
func Ints[T ~int64](ids []T) []int64 {
	ints := make([]int64, len(ids))
	for i, id := range ids {
		ints[i] = int64(id)
	}
	return ints
}
