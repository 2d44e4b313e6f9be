package tabular

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"
)

// Edge says that From follows, mutes or blocks To.
type Edge struct {
	From, To string
	Line     int
}

// Options adjusts how Edges reads.
type Options struct {
	// Reverse swaps From and To, after any header has set their order.
	Reverse bool
	// Detected, if set, is told the layout when reading ends.
	Detected func(Layout)
}

// Edges reads an edge list. The first two columns are From and To, unless a
// header names others. Further columns are ignored, as are empty rows and lines
// that start with # or %. In JSON Lines, each object's names act as a header.
//
// Any id reads back exactly from a file that has the header follower,author and
// quotes every field below it.
func Edges(r io.Reader, opts Options) iter.Seq2[Edge, error] {
	detect := func(sample []line) (Layout, error) {
		layout, err := detectEdges(sample)
		layout.comments, layout.ids = true, 2
		return layout, err
	}
	return read(r, detect, opts.bind, opts.Detected)
}

func (opts Options) bind(names []string) (c columns[Edge], _ error) {
	from, to, named := findEnds(names)
	if !named && len(names) > 0 {
		return c, errors.New(`the object does not say who follows whom; write it like {"follower":"ana","author":"bo"}`)
	}
	if opts.Reverse {
		from, to = to, from
	}
	if named {
		c.used = []int{from, to}
	}
	c.read = func(r record) (Edge, error) {
		if need := max(from, to) + 1; len(r.fields) < need {
			return Edge{}, fmt.Errorf("%s does not have %d %s fields", quote(r.text), need, r.sep)
		}
		a, errA := r.user(from)
		b, errB := r.user(to)
		return Edge{From: a, To: b, Line: r.number}, cmp.Or(errA, errB)
	}
	return c, nil
}

func (r record) user(column int) (string, error) {
	f := r.fields[column]
	id, err := f.id()
	if r.sep == spaces && !f.quoted && strings.ContainsAny(id, ",;") {
		err = errors.New("does not fit a space-separated file; quote it if it is an id")
	}
	if err == nil {
		return id, nil
	}
	name := fmt.Sprint("column ", column+1)
	if r.names != nil {
		name = quote(r.names[column])
	}
	return "", fmt.Errorf("in %s, %s %w", name, quote(f.value()), err)
}

// Column names, folded. A plain "user" is whichever end the other column is not.
var (
	fromName = columnName("follower|from|source|src|subscriber|reader|fan|muter|blocker")
	toName   = columnName("author|followee|followed|following|follows|to|target|dst|dest|destination|" +
		"leader|publisher|creator|friend|muted|mutee|blocked|blockee|other")
	userName = columnName("user|account|member|profile|feed|uid")
)

func columnName(stems string) *regexp.Regexp {
	return regexp.MustCompile(`^(user)?(` + stems + `)s?(user|account|node|profile)?(id|uuid|name|handle)?$`)
}

// findEnds returns the columns of From and To: the first two, unless both are named.
func findEnds(names []string) (from, to int, named bool) {
	// Where an end has both an id and a name column, the id is the one meant.
	isID := func(i int) bool { return strings.HasSuffix(fold(names[i]), "id") }
	column := func(pattern *regexp.Regexp) int {
		found := -1
		for i, name := range names {
			if pattern.MatchString(fold(name)) && (found < 0 || isID(i) && !isID(found)) {
				found = i
			}
		}
		return found
	}
	if from, to = column(fromName), column(toName); from < 0 {
		from = column(userName)
	} else if to < 0 {
		to = column(userName)
	}
	if from < 0 || to < 0 {
		return 0, 1, false
	}
	return from, to, true
}
