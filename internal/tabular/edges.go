package tabular

import (
	"fmt"
	"io"
	"iter"
	"slices"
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
	// Detected, if set, is told the layout before the first row.
	Detected func(Layout)
}

// Edges reads an edge list. The first two columns are From and To, unless a
// header names others. Further columns are ignored, as are empty rows and lines
// that start with # or %. In JSON Lines, each object's names act as a header.
//
// Any id reads back exactly from a file that has the header follower,author and
// quotes every field below it.
func Edges(r io.Reader, opts Options) iter.Seq2[Edge, error] {
	return func(yield func(Edge, error) bool) {
		if err := readEdges(r, opts, yield); err != nil {
			yield(Edge{}, err)
		}
	}
}

func readEdges(r io.Reader, opts Options, yield func(Edge, error) bool) error {
	ls, err := openLines(r)
	if err != nil {
		return err
	}
	sample := ls.sample()
	if i := slices.IndexFunc(sample, func(l line) bool { return !l.isComment() }); i >= 0 && startsObject.MatchString(sample[i].text) {
		return readJSONEdges(ls, opts, yield)
	}
	layout, err := detectEdges(sample)
	if err != nil {
		return err
	}
	if opts.Reverse {
		layout.from, layout.to = layout.to, layout.from
	}
	if opts.Detected != nil {
		opts.Detected(layout.describe())
	}

	ls.skipTo(layout.firstLine)
	// An id has no line break, so a stray quote in one costs only its own line.
	rows := splitter{sep: layout.sep, more: ls, multilineFrom: max(layout.from, layout.to) + 1}
	for l, ok := ls.nextRow(); ok; l, ok = ls.nextRow() {
		if l.isComment() {
			continue
		}
		var edge Edge
		fields, err := rows.split(l)
		if err == nil && allEmpty(fields) {
			continue
		}
		if err == nil {
			edge, err = layout.edge(l, fields)
		}
		if err != nil {
			err = &RowError{Line: l.number, Err: err}
		}
		if !yield(edge, err) {
			return nil
		}
	}
	return ls.failure()
}

func (e *edgeLayout) edge(l line, fields []field) (Edge, error) {
	if need := max(e.from, e.to) + 1; len(fields) < need {
		return Edge{}, fmt.Errorf("%s does not have %d %s fields", quote(l.text), need, e.sep)
	}
	if l.text == e.headerText {
		return Edge{}, errHeaderAgain
	}
	from, err := e.id(fields, e.from)
	if err != nil {
		return Edge{}, err
	}
	to, err := e.id(fields, e.to)
	if err != nil {
		return Edge{}, err
	}
	return Edge{From: from, To: to, Line: l.number}, nil
}

func (e *edgeLayout) id(fields []field, column int) (string, error) {
	f := fields[column]
	id, err := f.id()
	if err == nil && !f.quoted && !isNumber(id) && e.isDebris(id) {
		err = fmt.Errorf("%s does not fit a %s file; quote it if it is an id", quote(id), e.sep)
	}
	if err != nil {
		return "", fmt.Errorf("column %d %w", column+1, err)
	}
	return id, nil
}

// isDebris reports whether an unquoted field is more likely punctuation, or part
// of a row with another separator or a broken quote, than an id.
func (e *edgeLayout) isDebris(id string) bool {
	if strings.HasSuffix(id, `"`) && strings.Count(id, `"`)%2 == 1 {
		return true
	}
	return e.sep == Spaces && (id == "#" || id == "->" || strings.ContainsAny(id, ",;"))
}
