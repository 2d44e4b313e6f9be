package tabular

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// Role is what a column is read as.
type Role string

// The roles of columns that no Field reads.
const (
	Unknown Role = ""
	Dropped Role = "-" // on purpose
)

// Column is a column of a file, or a name in a JSON object.
type Column struct {
	Name  string // in the file, if it has one
	Label string // for messages
	Role  Role
}

// Field gives its role to the column that matches the first of its patterns that any does.
type Field struct {
	Role  Role
	Names []*regexp.Regexp // for folded names
	Many  bool             // several columns may have the role
}

// Schema describes one kind of file.
type Schema struct {
	Options
	Fields     []Field
	Nested     *regexp.Regexp       // further roles that only the flags give
	Positional []string             // the columns of a file with no header, if it may lack one
	Check      func([]Column) error // wraps ErrMissing if the columns do not make a row
	// LikeHeader, if set, says whether the first row seems to name columns. It gets the ids in each row's first two cells.
	LikeHeader func(rows [][]string) bool
}

// ErrMissing starts the message about a field that a file lacks.
var ErrMissing = errors.New("no column is known to be")

// Find returns the index of the first column with a role, or -1.
func Find(columns []Column, role Role) int {
	return slices.IndexFunc(columns, func(c Column) bool { return c.Role == role })
}

// field returns what a name means on its own.
func (s Schema) field(name string) Field {
	if name == string(Dropped) || s.Nested != nil && s.Nested.MatchString(name) {
		return Field{Role: Role(name), Many: name == string(Dropped)}
	}
	for _, f := range s.Fields {
		if slices.ContainsFunc(f.Names, func(p *regexp.Regexp) bool { return p.MatchString(Fold(name)) }) {
			return f
		}
	}
	return Field{Many: true}
}

// bind gives columns their roles: from the flags, and then from their names.
func (s Schema) bind(names []string) (columns []Column, clash error) {
	columns = make([]Column, max(len(names), len(s.Columns)))
	assign := func(i int, f Field) {
		if rival := Find(columns, f.Role); rival >= 0 && !f.Many {
			clash = fmt.Errorf("%s and %s could both be the %s; choose one with --map NAME=%[3]s", columns[rival].Label, columns[i].Label, f.Role)
		}
		columns[i].Role = f.Role
	}
	for i := range columns {
		if columns[i].Label = fmt.Sprint("column ", i+1); i < len(names) && names[i] != "" {
			columns[i].Name, columns[i].Label = names[i], Quote(names[i])
		}
		if given, ok := s.Map[columns[i].Name]; ok {
			assign(i, s.field(given))
		} else if i < len(s.Columns) {
			assign(i, s.field(s.Columns[i]))
		}
	}
	for _, f := range s.Fields {
		for _, pattern := range f.Names {
			if !f.Many && Find(columns, f.Role) >= 0 {
				break
			}
			for i, c := range columns {
				if c.Role == Unknown && pattern.MatchString(Fold(c.Name)) {
					assign(i, f)
				}
			}
		}
	}
	if err := s.Check(columns); err != nil {
		return columns, err
	}
	return columns, clash
}
