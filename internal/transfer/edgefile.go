package transfer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/transfer/tabular"
)

// EdgeOptions say how to read an edge list, and which edges a row stands for.
type EdgeOptions struct {
	tabular.Options
	Follower string // if set, the file is this user's own list, and names only the others
	Reverse  bool
	Mutual   bool
}

// The two ends of an edge, of whatever relation.
const (
	follower tabular.Role = "follower"
	author   tabular.Role = "author"
)

// anyUser names whichever end the other column does not.
const anyUser = "user|account|acct|member|profile|feed|uid"

var (
	followerField = endField(follower, "follower|subscriber|reader|fan|muter|blocker", "from|source|src")
	authorField   = endField(author, "author|followee|followed|following|leader|publisher|creator|friend|muted|mutee|blocked|blockee",
		"to|target|dst|dest|destination|other|follows")
	anyUserName = followerField.Names[len(followerField.Names)-1]

	// eitherEnd matches names that fit both ends: the "following user" follows or is followed, and
	// a "source" starts an edge or publishes posts. Only the other column can settle it.
	eitherEnd = regexp.MustCompile(`^(userfollowing|followings?(user|account|profile|node)|(user)?(source|src))`)

	// foreignWords are those that say a file holds another relation.
	foreignWords = map[graph.Relation]*regexp.Regexp{
		graph.Follows: regexp.MustCompile(`^(user)?(mute|block(e|s?$))`),
		graph.Mutes:   regexp.MustCompile(`^(user)?(follow|subscriber|block(e|s?$))`),
		graph.Blocks:  regexp.MustCompile(`^(user)?(follow|subscriber|mute)`),
	}
)

// endField ranks an end's names: its own words before those of any graph, and ids before names.
func endField(role tabular.Role, own, general string) tabular.Field {
	const id, name = "(uu)?id", "((uu)?id|name|handle|address)?"
	spelled := func(stems, ending string) string {
		return "(user)?(" + stems + ")s?(user|account|node|profile)?" + ending
	}
	return field(role, spelled(own, id), spelled(own, name)+"|"+spelled(general, id), spelled(general, name), spelled(anyUser, id), spelled(anyUser, name))
}

// edgeFile reads the rows of one edge list.
type edgeFile struct {
	EdgeOptions
	rel graph.Relation
}

// edges yields each row's edge, checked and turned as the options say.
func (f edgeFile) edges(file io.Reader) iter.Seq2[graph.Edge, error] {
	schema := tabular.Schema{Options: f.Options, Check: f.check, LikeHeader: looksLikeHeader}
	schema.Fields, schema.Positional = []tabular.Field{followerField, authorField}, []string{string(follower), string(author)}
	if f.Follower != "" { // the author has first claim on a plain "user"
		schema.Fields, schema.Positional = []tabular.Field{authorField, followerField}, []string{string(author)}
		if err := ids.CheckName("--follower", f.Follower); err != nil {
			return func(yield func(graph.Edge, error) bool) { yield(graph.Edge{}, err) }
		}
	}
	schema.Fields = slices.Concat(schema.Fields, []tabular.Field{
		anyNumber(tabular.Dropped, "id|createdat"), anyNumber(weight, "(edge)?(weight|sign|polarity|trust|rating)"),
	}, restrictions)
	screen := screen{rel: f.rel, opts: f.Options}
	return tabular.Read(file, schema, func(r tabular.Record) (graph.Edge, error) { return f.edge(r, &screen) })
}

// Follows yields the follows that importing file would load, and stops at a row that it would refuse.
func Follows(file io.Reader, opts EdgeOptions) iter.Seq2[graph.Edge, error] {
	return func(yield func(graph.Edge, error) bool) {
		for edge, err := range (edgeFile{opts, graph.Follows}).edges(file) {
			if errors.Is(err, errRestricted) {
				continue
			}
			if !yield(edge, err) || err != nil || opts.Mutual && !yield(edge.Reversed(), nil) {
				return
			}
		}
	}
}

// flagged reports whether a flag, and not its own name, gave a column its role.
func (f edgeFile) flagged(columns []tabular.Column, i int) bool {
	_, mapped := f.Map[columns[i].Name]
	return mapped || i < len(f.Columns)
}

func (f edgeFile) check(columns []tabular.Column) error {
	const advice = "name the columns with --columns, as in --columns author,follower, or with --map; " +
		"for one user's own list, give that user with --follower"
	from, to := tabular.Find(columns, follower), tabular.Find(columns, author)
	isVague := func(i int) bool {
		return !f.flagged(columns, i) && anyUserName.MatchString(tabular.Fold(columns[i].Name))
	}
	switch {
	case f.Follower != "" && from >= 0 && to >= 0:
		return fmt.Errorf("%s gives each row's follower; leave out --follower, or drop the column with --map NAME=-", columns[from].Label)
	case to < 0, from >= 0 && isVague(from) && isVague(to):
		return fmt.Errorf("%w the author; %s", tabular.ErrMissing, advice)
	case from < 0 && f.Follower == "":
		return fmt.Errorf("%w the follower; %s", tabular.ErrMissing, advice)
	}
	for _, i := range []int{from, to} {
		if i < 0 || f.flagged(columns, i) {
			continue
		}
		if other := from + to - i; from >= 0 && isVague(other) && eitherEnd.MatchString(tabular.Fold(columns[i].Name)) {
			return fmt.Errorf("beside %s, %s could be the follower or the author; say which with --columns, "+
				"as in --columns follower,author or --columns author,follower", columns[other].Label, columns[i].Label)
		}
		// An export's mutes and blocks have "other".
		if name := tabular.Fold(columns[i].Name); foreignWords[f.rel].MatchString(name) || f.rel == graph.Follows && name == "other" {
			return fmt.Errorf("%s says that these are not %s; import them as what they are, or name the columns with --columns or --map",
				columns[i].Label, f.rel)
		}
	}
	return nil
}

func (f edgeFile) edge(r tabular.Record, screen *screen) (edge graph.Edge, err error) {
	if edge.From = f.Follower; f.Follower == "" {
		if edge.From, err = f.user(r, follower); err != nil {
			return edge, err
		}
	}
	if edge.To, err = f.user(r, author); err != nil {
		return edge, err
	}
	if err := f.checkUnnamed(r); err != nil {
		return edge, err
	}
	if err := screen.check(r); err != nil {
		return edge, err
	}
	if f.Reverse {
		edge = edge.Reversed()
	}
	if err := cmp.Or(ids.CheckNewUser("a user", edge.From), ids.CheckNewUser("a user", edge.To)); err != nil && !isExported(r) {
		return edge, err
	}
	return edge, f.rel.Check(edge)
}

// isExported reports whether a row is as Export writes an edge. Its users are then not new.
func isExported(r tabular.Record) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(r.Columns, func(c tabular.Column) bool { return c.Name == name })
	}
	return r.JSON && len(r.Columns) == 2 && (has("follower") && has("author") || has("reader") && has("other"))
}

func (f edgeFile) user(r tabular.Record, end tabular.Role) (string, error) {
	i := tabular.Find(r.Columns, end)
	if i >= len(r.Cells) {
		return "", fmt.Errorf("the row does not have %d cells, so it lacks the %s", i+1, end)
	}
	column, cell := r.Columns[i], r.Cells[i]
	id, err := cell.ID()
	if err != nil {
		return "", fmt.Errorf("in %s, %s %w", column.Label, tabular.Quote(cell.Value()), err)
	}
	if byPosition := column.Name == "" || f.Columns != nil; byPosition && (cell.IsDate() || strings.EqualFold(id, "true") || strings.EqualFold(id, "false")) {
		return "", tabular.Doubtf("%s holds %s, which is unlike a user; name the columns with --columns, give one user's list "+
			"its --follower, or add a header that calls this column %s", column.Label, tabular.Quote(id), end)
	}
	return id, nil
}

// checkUnnamed passes the cells beyond the named columns only if they are times or weights. Any
// other could be the real author, or say that the edge is not in force.
func (f edgeFile) checkUnnamed(r tabular.Record) error {
	for i := len(r.Columns); i < len(r.Cells); i++ {
		cell := r.Cells[i]
		if strings.HasPrefix(cell.Value(), "#") {
			break // a comment
		}
		if weight, err := cell.Number(); err == nil && weight > 0 && f.Follower == "" {
			continue
		}
		if _, err := cell.Time(); err == nil || cell.IsDate() || cell.IsNull() || cell.Value() == "{}" { // NetworkX's empty attributes
			continue
		}
		return tabular.Doubtf("column %d has no name, and %s is no time or weight; name the columns with --columns, "+
			"as in --columns id,follower,author,- where - drops one", i+1, tabular.Quote(cell.Value()))
	}
	return nil
}
