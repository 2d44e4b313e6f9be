package tabular

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// startsObject does not match an id in braces, as Windows writes a GUID.
var startsObject = regexp.MustCompile(`^\s*\{\s*"`)

func readJSONEdges(ls *lines, opts Options, yield func(Edge, error) bool) error {
	rows := jsonEdges{opts: opts}
	for l, ok := ls.nextRow(); ok; l, ok = ls.nextRow() {
		if l.isComment() {
			continue
		}
		edge, err := rows.edge(l)
		if err != nil {
			err = &RowError{Line: l.number, Err: err}
		}
		if !yield(edge, err) {
			return nil
		}
	}
	return ls.failure()
}

type jsonEdges struct {
	objects jsonPosts
	opts    Options
	names   []string // of the latest good row, which the next one usually shares
	layout  edgeLayout
}

func (j *jsonEdges) edge(l line) (Edge, error) {
	if l.err != nil {
		return Edge{}, l.err
	}
	names, nonText, err := j.objects.members(l.text)
	if err != nil {
		return Edge{}, fmt.Errorf("the row is not one JSON object: %w", err)
	}
	if j.names == nil || !slices.Equal(names, j.names) {
		if err := j.bind(names); err != nil {
			return Edge{}, err
		}
	}
	if slices.Contains(nonText, j.layout.from) || slices.Contains(nonText, j.layout.to) {
		return Edge{}, errors.New("a user id must be a string or a number")
	}
	return j.layout.edge(l, j.objects.fields)
}

func (j *jsonEdges) bind(names []string) error {
	layout := edgeLayout{sep: JSONLines}
	for _, name := range names {
		layout.header = append(layout.header, field{text: name})
	}
	if !layout.findEnds() {
		return errors.New(`the object does not say who follows whom; write it like {"follower":"ana","author":"bo"}`)
	}
	if j.opts.Reverse {
		layout.from, layout.to = layout.to, layout.from
	}
	if j.names == nil && j.opts.Detected != nil {
		j.opts.Detected(layout.describe())
	}
	j.names, j.layout = names, layout
	return nil
}
