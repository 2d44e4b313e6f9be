package transfer

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/transfer/tabular"
)

// errRestricted marks a row that the file says is not in force, or not for everyone.
var errRestricted = errors.New("the row is restricted")

// The roles of columns that may restrict a row.
const (
	state  tabular.Role = "a state to check"       // a word, such as accepted or direct
	permit tabular.Role = "a flag that must be on" // such as is_public or approved_at
	veto   tabular.Role = "a flag that must be off"
	weight tabular.Role = "a weight that must be positive"
)

const onlySome = "(followers|friends|members|subscribers|local)only|only(followers|friends|members|subscribers|local)"

// restrictions are the names whose meaning is certain. They come last in a schema, so that they
// take only the columns that no field has.
var restrictions = []tabular.Field{
	anyNumber(state, `.*(status|state)|.*(visibility|privacy|audience|recipient|expir|requested|password).*|`+
		`scope|access|accesslevel|visibleto|b?cc|to|until`),
	anyNumber(permit, `(is|has)?((request)?(accepted|approved|confirmed)|active|enabled|public|published|visible|following)(at|on)?`),
	anyNumber(veto, `(is|has)?((pending|private|protected|restricted|hidden|draft|spam|direct|archived|(soft)?deleted|discarded|removed|`+
		`rejected|revoked|ended|inactive|un(followed|muted|blocked|listed))(at|on)?|blocked|awaitingapproval|`+onlySome+`)`),
}

var (
	openState   = whole("public|everyone|accepted|approved|confirmed|active|publish|published|visible")
	closedState = whole("pending|requested|rejected|declined|inactive|direct|private|protected|unlisted|" +
		"followers|friends|hidden|draft|deleted|removed|trash|spam|" + onlySome)
)

const dropAdvice = "remove the restricted rows from the file, or load them all by dropping the column, with --map NAME=- or a - in --columns"

// A screen judges the rows of one file. Only a column whose meaning is certain leaves a row out.
// Any other sign of a restriction is a doubt, since it could point either way.
type screen struct {
	rel   graph.Relation // zero for posts
	opts  tabular.Options
	names map[string]nameHints

	// A flag of unknown meaning is suspect once it tells some rows from others.
	started    bool
	firstFlags []string // the labels of those that are on in the first row that passed
}

// check returns errRestricted for a row to leave out, and a doubt for one that may be such.
func (s *screen) check(r tabular.Record) error {
	var flags []string
	var doubt error // waits, since a later column may leave the row out
	for i, column := range r.Columns {
		var cell tabular.Cell
		if i < len(r.Cells) {
			cell = r.Cells[i]
		}
		role, hints := s.roleOf(column, i)
		understood, restricted := judge(role, cell)
		if restricted {
			return errRestricted
		}
		label := column.Label
		if role == tabular.Unknown {
			understood = !s.mayRestrict(hints, cell)
			if path, member, found := s.findNested(hints, cell); found {
				understood, label, cell = false, label+" at "+tabular.Quote(path), member
			}
		}
		if !understood && doubt == nil {
			doubt = tabular.Doubtf("%s holds %s, which may restrict the row; %s", label, tabular.Quote(cell.Value()), dropAdvice)
		}
		// A permit counts too, because a JSON object may simply lack it.
		if role == permit || column.Role == tabular.Unknown && hints.isUnknownFlagOn(cell) {
			flags = append(flags, column.Label)
		}
	}
	if doubt != nil {
		return doubt
	}
	return s.compareFlags(flags)
}

// roleOf says how to judge the column at index i. A post's time is judged too if the file or a
// flag gives it a name such as published_at, since a draft has none.
func (s *screen) roleOf(column tabular.Column, i int) (tabular.Role, nameHints) {
	switch column.Role {
	case tabular.Unknown:
		return tabular.Unknown, s.hints(column.Name)
	case "created_at":
		given := s.opts.Map[column.Name]
		if given == "" && i < len(s.opts.Columns) {
			given = s.opts.Columns[i]
		}
		for _, name := range []string{column.Name, given} {
			if hints := s.hints(name); hints.opens {
				return hints.role, hints
			}
		}
	}
	return column.Role, nameHints{}
}

// judge reads the cell of a column whose role is known.
func judge(role tabular.Role, cell tabular.Cell) (understood, restricted bool) {
	switch role {
	case permit, veto:
		on, err := flagOf(cell)
		if err != nil || role == permit && isFuture(cell) {
			return false, false
		}
		return true, on == (role == veto)
	case state:
		word := tabular.Fold(cell.Value())
		restricted = closedState.MatchString(word)
		return restricted || cell.IsNull() || openState.MatchString(word), restricted
	case weight:
		n, err := cell.Number()
		return n > 0 || err != nil && !strings.HasPrefix(cell.Value(), "-"), false
	}
	return true, false
}

func (s *screen) compareFlags(flags []string) error {
	if !s.started {
		s.started, s.firstFlags = true, flags
	}
	for _, label := range slices.Concat(flags, s.firstFlags) {
		if slices.Contains(flags, label) != slices.Contains(s.firstFlags, label) {
			return tabular.Doubtf("%s is set in only some rows, and may restrict them or the others; %s", label, dropAdvice)
		}
	}
	return nil
}

// hints remembers recent answers, since every row asks about the same names.
func (s *screen) hints(name string) nameHints {
	const most = 1000
	hints, ok := s.names[name]
	if !ok {
		if len(s.names)%most == 0 {
			s.names = map[string]nameHints{}
		}
		hints = hintsOf(name, s.rel)
		s.names[strings.Clone(name)] = hints
	}
	return hints
}

// mayRestrict judges a cell that no field reads, by the words in its name and in its value.
func (s *screen) mayRestrict(name nameHints, cell tabular.Cell) bool {
	value := cell.Value()
	if value == "[]" || value == "{}" {
		return false
	}
	if name.isTargetKind && !cell.IsNull() && !userWord.MatchString(value) { // a tag's id is no user's
		return true
	}
	if name.closes || name.opens {
		on, err := flagOf(cell)
		isOff := err == nil && !on
		if name.closes && !isOff || name.opens && (isOff || isFuture(cell)) {
			return true
		}
	}
	return isClosedValue(value, name.isKind, foreignWords[s.rel])
}

// findNested returns the first value that may restrict the row within a cell that holds JSON. Such a
// value never leaves the row out, since it may describe something else, such as a quoted post.
func (s *screen) findNested(outer nameHints, cell tabular.Cell) (path string, member tabular.Cell, found bool) {
	text := cell.Value()
	if outer.isAttachment || !strings.HasPrefix(text, "{") && !strings.HasPrefix(text, "[") {
		return "", member, false
	}
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true))
	for {
		token, err := decoder.ReadToken()
		if err != nil { // the end, or text that is not JSON
			return "", member, false
		}
		container, read := decoder.StackIndex(decoder.StackDepth())
		if isName := container == '{' && read%2 == 1; isName || strings.ContainsRune("{}[]", rune(token.Kind())) {
			continue
		}
		member = tabular.Cell{}
		if token.Kind() != 'n' {
			member = tabular.CellOf(token.String())
		}
		pointer := decoder.StackPointer()
		if s.memberMayRestrict(outer, pointer, member) {
			return string(pointer), member, true
		}
	}
}

func (s *screen) memberMayRestrict(name nameHints, path jsontext.Pointer, member tabular.Cell) bool {
	for step := range path.Tokens() {
		if strings.Trim(step, "0123456789") == "" { // an array's elements go by the array's name
			continue
		}
		if name = s.hints(step); name.isAttachment {
			return false
		}
	}
	if name.role == tabular.Unknown {
		return s.mayRestrict(name, member)
	}
	understood, restricted := judge(name.role, member)
	return restricted || !understood
}

// flagOf takes a time as true, which is how a deleted_at column says it, and null as false.
func flagOf(cell tabular.Cell) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(cell.Value())) {
	case "", "false", "f", "no", "n", "0":
		return false, nil
	case "true", "t", "yes", "y", "1":
		return true, nil
	}
	t, err := cell.Time()
	if err != nil && !cell.IsNull() {
		return false, errors.New("is neither true nor false")
	}
	return t.Unix() > 0, nil
}

// isFuture allows a day, since a time with no zone may be local.
func isFuture(cell tabular.Cell) bool {
	if len(cell.Value()) <= len("false") {
		return false
	}
	t, err := cell.Time()
	return err == nil && time.Until(t) > 24*time.Hour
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
