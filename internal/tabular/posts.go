package tabular

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Posts reads a history from JSON Lines, or from CSV with a header. Each
// detected function is told the layout before the first row.
func Posts(r io.Reader, detected ...func(Layout)) iter.Seq2[Post, error] {
	return func(yield func(Post, error) bool) {
		if err := readPosts(r, detected, yield); err != nil {
			yield(Post{}, err)
		}
	}
}

// postFormat reads the row that starts at a line.
type postFormat interface {
	post(line) (Post, error)
}

// errNoRow is a postFormat's answer for a line that holds no data.
var errNoRow = errors.New("no row")

func readPosts(r io.Reader, detected []func(Layout), yield func(Post, error) bool) error {
	ls, err := openLines(r)
	if err != nil {
		return err
	}
	format, layout, err := detectPosts(ls)
	if err != nil {
		return errors.Join(ls.failure(), err)
	}
	for _, report := range detected {
		report(layout)
	}
	for l, ok := ls.nextRow(); ok; l, ok = ls.nextRow() {
		post, err := format.post(l)
		if errors.Is(err, errNoRow) {
			continue
		}
		if post.Line = l.number; err != nil {
			post, err = Post{}, &RowError{Line: l.number, Err: err}
		}
		if !yield(post, err) {
			return nil
		}
	}
	return ls.failure()
}

// detectPosts finds the first object or the header, and leaves ls at the rows.
func detectPosts(ls *lines) (postFormat, Layout, error) {
	sample := ls.sample()
	var titles []string
	for i, l := range sample {
		switch text := strings.TrimSpace(l.text); {
		case text == "[" || text == "{" || strings.HasPrefix(text, "[{"):
			return nil, Layout{}, fmt.Errorf("line %d starts a JSON array or an indented object; put one post on each line, as jq -c does", l.number)
		case strings.HasPrefix(text, "{"):
			return &jsonPosts{}, jsonLayout(sample[i:]), nil
		}
		if l.isComment() {
			continue
		}
		for _, sep := range []Separator{Tab, Comma, Semicolon, Pipe} {
			if format, err := csvHeader(l, sep, ls); format.complete() {
				ls.skipTo(l.number + 1)
				layout := Layout{Separator: sep, Titles: titles}
				layout.add(format.columns)
				return format, layout, err
			}
		}
		if titles = append(titles, l.text); len(titles) == maxPreamble {
			break
		}
	}
	if len(titles) == 0 {
		return &jsonPosts{}, Layout{}, nil
	}
	if l := sample[0]; l.err != nil {
		return nil, Layout{}, fmt.Errorf("line %d: %w", l.number, l.err)
	}
	return nil, Layout{}, fmt.Errorf("the file starts with %s, which is neither a JSON object nor a header; "+
		"a CSV file needs a first line that names its columns, such as author,body,created_at", quote(titles[0]))
}

// add notes the names that the layout does not yet list.
func (l *Layout) add(c columns) {
	const most = 100
	for i, name := range c.names {
		list := &l.Columns
		if c.sets[i] == nil {
			list = &l.Ignored
		}
		if name != "" && len(*list) < most && !slices.Contains(*list, name) {
			*list = append(*list, name)
		}
	}
}

// csvPosts has no comments below its header, since a body may start with #.
type csvPosts struct {
	columns
	rows   splitter
	header string
	padded bool // the header has spaces around its names, so those in rows are not text either
}

func csvHeader(l line, sep Separator, ls *lines) (*csvPosts, error) {
	c := &csvPosts{rows: splitter{sep: sep, more: ls}, header: l.text}
	var names []string
	for _, f := range split(l.text, sep) {
		names = append(names, f.value())
		c.padded = c.padded || f.text != f.value()
	}
	for len(names) > 0 && names[len(names)-1] == "" {
		names = names[:len(names)-1]
	}
	var err error
	if c.columns, err = bind(names); err != nil {
		err = fmt.Errorf("line %d: %w", l.number, err)
	}
	return c, err
}

func (c *csvPosts) post(l line) (Post, error) {
	fields, err := c.rows.split(l)
	switch n := len(c.names); {
	case err != nil:
		return Post{}, err
	case allEmpty(fields):
		return Post{}, errNoRow
	case l.text == c.header:
		return Post{}, errHeaderAgain
	case len(fields) < n || !allEmpty(fields[n:]):
		return Post{}, fmt.Errorf("the header has %d fields and this row %d; quote text that holds a separator or a line break", n, len(fields))
	}
	if c.padded {
		for i := range fields {
			fields[i].text = fields[i].value()
		}
	}
	return c.columns.post(fields)
}

// jsonPosts uses jsontext because encoding/json replaces bad escapes silently
// and lets the last of two equal names win.
type jsonPosts struct {
	columns // of the latest row, which the next one usually shares
	decoder jsontext.Decoder
	fields  []field
}

func jsonLayout(sample []line) (layout Layout) {
	var j jsonPosts
	for _, l := range sample {
		_, _ = j.post(l) // a bad row is reported when its turn comes
		layout.add(j.columns)
	}
	return layout
}

func (j *jsonPosts) post(l line) (Post, error) {
	if l.isComment() {
		return Post{}, errNoRow
	}
	if l.err != nil {
		return Post{}, l.err
	}
	names, nonText, err := j.members(l.text)
	if err != nil {
		return Post{}, fmt.Errorf("the row is not one JSON object: %w", err)
	}
	if !slices.Equal(names, j.names) {
		c, err := bind(names)
		if err != nil {
			return Post{}, err
		}
		j.columns = c
	}
	if !j.complete() {
		return Post{}, errors.New("a post needs an author, and a body, data or repost_of")
	}
	for _, i := range nonText {
		if a := j.sets[i]; a != nil && a.name != "data" && a.name != "deleted" {
			return Post{}, fmt.Errorf("%s %s is not a string or a number", a.name, quote(j.fields[i].text))
		}
	}
	return j.columns.post(j.fields)
}

// members reads an object's values into j.fields. It returns their names, and
// the positions of those that are objects, arrays or booleans.
func (j *jsonPosts) members(text string) (names []string, nonText []int, err error) {
	d := &j.decoder
	d.Reset(bytes.NewBufferString(text))
	j.fields = j.fields[:0]
	if open, err := d.ReadToken(); err != nil || open.Kind() != '{' {
		return nil, nil, fmt.Errorf("it starts with %s", quote(text))
	}
	for {
		name, err := d.ReadToken()
		if err != nil {
			return nil, nil, err
		}
		if name.Kind() == '}' {
			break
		}
		names = append(names, name.String())
		value, err := d.ReadValue()
		if err != nil {
			return nil, nil, err
		}
		f := field{quoted: value.Kind() == '"'}
		switch value.Kind() {
		case '"':
			value, _ = jsontext.AppendUnquote(nil, value) // the decoder has checked it
		case 'n':
			value = nil
		case '{', '[', 't', 'f':
			nonText = append(nonText, len(j.fields))
		}
		f.text = string(value)
		j.fields = append(j.fields, f)
	}
	if rest := strings.TrimSpace(text[d.InputOffset():]); rest != "" {
		return nil, nil, fmt.Errorf("%s follows it", quote(rest))
	}
	return names, nonText, nil
}
