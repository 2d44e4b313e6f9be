package plan

import (
	"math/bits"

	"github.com/fanline/fanline/internal/store/timeline"
)

// The layout of timeline.Timeline, which the package's tests hold against a real Redis.
const (
	entriesHeader, viewHeader = 16, 32 + 3 // the view's three sets each start with a length
	// keyBytes is what Redis spends on a key that expires: its name, its object, and an entry and
	// a slot in each of two tables.
	keyBytes = 128
)

// entriesBytes is the memory of entries that were built with some and then pushed more.
// An append that overflows the allocation doubles it, until they are half full and take their
// final size.
func entriesBytes(opts Options, built, pushed float64) int {
	limit := timeline.MaxBytes(opts.TimelineCap)
	length := func(entries float64) int { return entriesHeader + 8*int(min(entries+0.5, float64(limit))) }
	if length(built+pushed) > limit/2 {
		return keyBytes + allocation(limit)
	}
	room := length(built)
	for room < length(built+pushed) {
		room = 2 * (room + 8)
	}
	return keyBytes + allocation(room)
}

// allocation is what a string takes: a header and a terminator, rounded up to one of jemalloc's
// sizes, of which there are four to each doubling.
func allocation(length int) int {
	size := length + 6
	step := max(16, 1<<bits.Len(uint(size-1))/8)
	return (size + step - 1) / step * step
}

// gapBytes is the size of one varint gap in a view's set.
func gapBytes(gap int) int { return (bits.Len(uint(gap)|1) + 6) / 7 }
