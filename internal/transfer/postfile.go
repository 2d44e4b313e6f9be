package transfer

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/transfer/tabular"
)

// dataPrefix starts the role of a column that goes into a post's data, as data.media does.
const dataPrefix = "data."

// postFields have their own name first, so that it beats their synonyms.
var postFields = append([]tabular.Field{
	field("id", "id", "postid|statusid|tweetid"),
	field("author", "author", "authorid|user|userid|username|account|accountid"),
	field("body", "body", "text|content|message|fulltext"),
	field("data", "data", "metadata|extra"),
	field("external_id", "externalid", "foreignid|extid"),
	field("created_at", "createdat", "created|createdon|timestamp|ts|time|date|datetime|published|publishedat|postedat"),
	field("edited_at", "editedat", "editedon"),
	field("actor", "actor", "actorid"),
	field("reply_to", "replyto", "replytoid|inreplyto|inreplytoid|inreplytostatusid|parent|parentid"),
	field("repost_of", "repostof", "repostofid|reblogof|reblogofid|retweetof|retweetofid"),
	field("score", "score"),
	field("deleted", "deleted", "isdeleted|deletedat"),
	field("request_digest", "requestdigest"),
	field("answers_user", "answersuser"),
	field("keep_id", "keepid"),
}, restrictions...)

// readPosts yields the checked rows of a history.
func readPosts(file io.Reader, opts tabular.Options) iter.Seq2[store.Row, error] {
	schema := tabular.Schema{Options: opts, Fields: postFields, Nested: whole(`data\.[^.]+`), Check: checkPostColumns}
	screen := screen{opts: opts}
	return tabular.Read(file, schema, func(r tabular.Record) (store.Row, error) { return postOf(r, &screen) })
}

func checkPostColumns(columns []tabular.Column) error {
	isContent := func(c tabular.Column) bool {
		return slices.Contains([]tabular.Role{"body", "data", "repost_of", "deleted"}, c.Role) || strings.HasPrefix(string(c.Role), dataPrefix)
	}
	missing := "author"
	if tabular.Find(columns, "author") >= 0 {
		if missing = "body"; slices.ContainsFunc(columns, isContent) {
			return nil
		}
	}
	var unread []string
	for _, c := range columns {
		if c.Role == tabular.Unknown {
			unread = append(unread, c.Label)
		}
	}
	among := ""
	if unread != nil {
		among = " (not understood: " + strings.Join(unread[:min(len(unread), 10)], ", ") + ")"
	}
	return fmt.Errorf("%w the %s%s; say which with --map NAME=%[2]s, or name the columns by position with --columns", tabular.ErrMissing, missing, among)
}

func postOf(r tabular.Record, screen *screen) (store.Row, error) {
	row := store.Row{Line: r.Line}
	if err := checkWidth(r); err != nil {
		return row, err
	}
	var members []string // of data, from columns of their own
	for i, cell := range r.Cells[:min(len(r.Cells), len(r.Columns))] {
		role := r.Columns[i].Role
		var err error
		if key, ok := strings.CutPrefix(string(role), dataPrefix); !ok {
			err = setField(&row, role, cell)
		} else if !cell.IsNull() {
			var value jsontext.Value
			value, err = cell.JSON()
			name, _ := jsontext.AppendQuote(nil, key) // bad UTF-8 is replaced
			members = append(members, string(name)+":"+string(value))
		}
		if err != nil {
			return row, fmt.Errorf("%s %s %w", role, tabular.Quote(cell.Value()), err)
		}
	}
	if members != nil {
		row.Data = withMembers(row.Data, members)
	}
	if !row.Deleted { // which would store nothing to restrict
		if err := screen.check(r); err != nil {
			return row, err
		}
		if row.Author == "" {
			return row, errors.New("author is missing")
		}
	}
	err := row.Check()
	return row, err
}

// checkWidth lets a row end early if all that it lacks would be ignored.
func checkWidth(r tabular.Record) error {
	shared := min(len(r.Cells), len(r.Columns))
	isRead := func(c tabular.Column) bool { return c.Role != tabular.Unknown && c.Role != tabular.Dropped }
	if tabular.AllEmpty(r.Cells[shared:]) && !slices.ContainsFunc(r.Columns[shared:], isRead) {
		return nil
	}
	return fmt.Errorf("the file has %d columns and this row %d; quote text that holds a separator or a line break", len(r.Columns), len(r.Cells))
}

// withMembers adds members to a JSON object, which may be absent. Row.Check refuses a repeated name.
func withMembers(object jsontext.Value, members []string) jsontext.Value {
	if object != nil {
		if own := strings.TrimSpace(string(object[1 : len(object)-1])); own != "" {
			members = append([]string{own}, members...)
		}
	}
	return jsontext.Value("{" + strings.Join(members, ",") + "}")
}

func setField(row *store.Row, role tabular.Role, cell tabular.Cell) (err error) {
	switch role {
	case "body":
		row.Body, err = cell.Text()
		return err
	case "answers_user":
		row.AnswersUser = new("") // an empty one means someone unknown
	}
	if cell.IsNull() {
		return nil
	}
	switch role {
	case "id":
		row.ID, err = cell.ID()
	case "author":
		row.Author, err = cell.ID()
	case "actor":
		row.Actor, err = cell.ID()
	case "external_id":
		row.ExternalID, err = cell.ID()
	case "reply_to":
		row.Answers, err = cell.ID()
	case "repost_of":
		row.Reposts, err = cell.ID()
	case "answers_user":
		*row.AnswersUser, err = cell.ID()
	case "created_at":
		row.CreatedAt, err = cell.Time()
	case "edited_at":
		row.EditedAt, err = cell.Time()
	case "deleted":
		row.Deleted, err = flagOf(cell)
	case "keep_id":
		row.KeepID, err = flagOf(cell)
	case "score":
		row.Score = new(0.0)
		*row.Score, err = cell.Number()
	case "data":
		row.Data, err = objectOf(cell)
	case "request_digest":
		if row.RequestDigest, err = hex.DecodeString(cell.Value()); err != nil {
			return errors.New("is not hexadecimal")
		}
	}
	return err
}

func objectOf(cell tabular.Cell) (jsontext.Value, error) {
	switch v := jsontext.Value(strings.TrimSpace(cell.Value())); {
	case string(v) == "null":
		return nil, nil
	case v.Kind() == '{' && v.IsValid():
		return v, nil
	}
	return nil, errors.New("is not a JSON object")
}
