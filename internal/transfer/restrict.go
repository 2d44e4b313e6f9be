package transfer

import (
	"errors"
	"regexp"

	"github.com/fanline/fanline/internal/transfer/tabular"
)

// errRestricted marks a row that the file says is not in force, or not for everyone.
var errRestricted = errors.New("the row is restricted")

// The roles of columns that may restrict a row.
const (
	state  tabular.Role = "a state to check"       // a word, such as accepted or direct
	permit tabular.Role = "a flag that must be on" // such as is_public or approved_at
	veto   tabular.Role = "a flag that must be off"
)

const onlySome = "(followers|friends|members|subscribers|local)only"

// restrictions come last in a schema, so that they take only the columns that no field has.
var restrictions = []tabular.Field{
	anyNumber(state, `.*(status|state)|.*(visibility|privacy|audience|recipient|expir|requested|password).*|`+
		`scope|access|accesslevel|visibleto|b?cc|to|until`),
	anyNumber(permit, `(is|has)?(accepted|approved|confirmed|active|enabled|public|published|visible|following)(at|on)?`),
	anyNumber(veto, `(is|has)?((pending|private|protected|restricted|hidden|draft|spam|direct|archived|deleted|removed|`+
		`rejected|revoked|ended|inactive|un(followed|muted|blocked|listed))(at|on)?|blocked|`+onlySome+`)`),
}

var (
	openWord   = whole("public|everyone|accepted|approved|confirmed|active|publish|published|visible")
	closedWord = whole("pending|requested|rejected|declined|inactive|direct|private|protected|unlisted|" +
		"followers|friends|hidden|draft|deleted|removed|trash|spam|" + onlySome)
)

// screen returns errRestricted for a row to leave out, and a doubt for one that may be such. A
// column of unknown name is judged by its words, to which foreign, if set, adds more.
func screen(r tabular.Record, foreign *regexp.Regexp) error {
	const longestWord = 20
	for i, column := range r.Columns {
		var cell tabular.Cell
		if i < len(r.Cells) {
			cell = r.Cells[i]
		}
		understood, restricted := true, false
		switch value := cell.Value(); column.Role {
		case permit, veto:
			on, err := cell.Flag()
			understood, restricted = err == nil, on == (column.Role == veto)
		case state:
			restricted = closedWord.MatchString(tabular.Fold(value))
			understood = restricted || cell.IsNull() || openWord.MatchString(tabular.Fold(value))
		case tabular.Unknown:
			if len(value) <= longestWord {
				word := tabular.Fold(value)
				understood = !closedWord.MatchString(word) && (foreign == nil || !foreign.MatchString(word))
			}
		}
		if !understood {
			return tabular.Doubtf("%s holds %s, which may restrict the row; remove such rows from the file, or load them all "+
				"by dropping the column, with --map NAME=- or a - in --columns", column.Label, tabular.Quote(cell.Value()))
		}
		if restricted {
			return errRestricted
		}
	}
	return nil
}

func whole(pattern string) *regexp.Regexp { return regexp.MustCompile("^(" + pattern + ")$") }

// field names a role by patterns, the most telling first.
func field(role tabular.Role, patterns ...string) tabular.Field {
	f := tabular.Field{Role: role}
	for _, pattern := range patterns {
		f.Names = append(f.Names, whole(pattern))
	}
	return f
}

// anyNumber is a field that any number of columns may have.
func anyNumber(role tabular.Role, pattern string) tabular.Field {
	f := field(role, pattern)
	f.Many = true
	return f
}
