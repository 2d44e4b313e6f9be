package transfer

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/store"
)

// File is one file of an export.
type File struct {
	Kind string // what to import it as
	Path string
	Rows int64
}

// exports lists the files, each with the query that gives its rows.
var exports = []struct {
	kind, query string
	write       func(pgx.Rows, *jsontext.Encoder) error
}{
	{"follows", edgeQuery("follows", "follower", "author"), writeEdges("follower", "author")},
	{"mutes", edgeQuery("mutes", "reader", "other"), writeEdges("reader", "other")},
	{"blocks", edgeQuery("blocks", "reader", "other"), writeEdges("reader", "other")},
	{"posts", postQuery, writePosts},
}

// Export writes one snapshot into dir as JSON Lines, which keep any text exactly and which no
// spreadsheet evaluates. It replaces no file, and its files get their names only once all are whole.
func Export(ctx context.Context, db *pg.DB, dir string) ([]File, error) {
	files := make([]File, len(exports))
	for i, e := range exports {
		files[i] = File{Kind: e.kind, Path: filepath.Join(dir, e.kind+".jsonl")}
		if _, err := os.Lstat(files[i].Path); err == nil {
			return nil, fmt.Errorf("%s exists already; export to another directory, or remove it", files[i].Path)
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	partial, err := os.MkdirTemp(dir, "partial-")
	if err != nil {
		return nil, err
	}
	const begin = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
		SET LOCAL enable_seqscan = on; SET LOCAL enable_hashjoin = on; SET LOCAL jit = off; SET LOCAL work_mem = '64MB'`
	err = pgx.BeginTxFunc(ctx, db, pgx.TxOptions{BeginQuery: begin}, func(tx pgx.Tx) error {
		for i, e := range exports {
			rows, _ := tx.Query(ctx, e.query) // the error comes through rows
			if err := writeFile(filepath.Join(partial, e.kind), rows, e.write); err != nil {
				return fmt.Errorf("export %s: %w", e.kind, err)
			}
			files[i].Rows = rows.CommandTag().RowsAffected()
		}
		return nil
	})
	for _, f := range files {
		if err == nil {
			err = os.Rename(filepath.Join(partial, f.Kind), f.Path)
		}
	}
	return files, errors.Join(err, os.RemoveAll(partial))
}

func writeFile(path string, rows pgx.Rows, write func(pgx.Rows, *jsontext.Encoder) error) error {
	defer rows.Close()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(file, 64<<10)
	err = write(rows, jsontext.NewEncoder(buffered, jsontext.PreserveRawStrings(true)))
	return errors.Join(err, buffered.Flush(), file.Sync(), file.Close())
}

// edgeQuery orders by name, which is the same in any database and keeps each reader's edges
// together, as they load fastest.
func edgeQuery(table, from, to string) string {
	return fmt.Sprintf(`
		SELECT a.name, b.name FROM %s JOIN users a ON a.id = %s JOIN users b ON b.id = %s
		WHERE a.name IS NOT NULL AND b.name IS NOT NULL ORDER BY a.name, b.name`, table, from, to)
}

func writeEdges(fromName, toName string) func(pgx.Rows, *jsontext.Encoder) error {
	return func(rows pgx.Rows, out *jsontext.Encoder) error {
		var from, to string
		_, err := pgx.ForEachRow(rows, []any{&from, &to}, func() error {
			for _, token := range []jsontext.Token{
				jsontext.BeginObject, jsontext.String(fromName), jsontext.String(from), jsontext.String(toName), jsontext.String(to), jsontext.EndObject,
			} {
				if err := out.WriteToken(token); err != nil {
					return err
				}
			}
			return nil
		})
		return err
	}
}

// A post that cannot be seen leaves a marker, which keeps its external id spent and gives its
// replies a parent. One that names an erased user leaves a marker only if it has replies, and with
// no name on it. A reply says whom it answers unless that is the author of its parent's row.
const postQuery = `
	WITH p AS NOT MATERIALIZED (SELECT *, author_name IS NULL OR (actor IS NOT NULL AND actor_name IS NULL) AS erased FROM named_posts)
	SELECT p.id, CASE WHEN p.erased THEN '' ELSE p.author_name END, p.created_at,
		coalesce(CASE WHEN NOT p.erased THEN p.external_id END, ''), live.id IS NULL,
		coalesce(live.body, ''), live.data, live.edited_at, coalesce(live.actor_name, ''), coalesce(live.reply_to, 0),
		coalesce(live.repost_of, 0), live.score, coalesce(encode(live.digest, 'hex'), ''),
		(SELECT coalesce((SELECT name FROM users WHERE id = live.reply_author), '') FROM p parent
			WHERE parent.id = live.reply_to AND (parent.erased OR parent.author <> live.reply_author))
	FROM p LEFT JOIN live_posts live ON live.id = p.id
	LEFT JOIN (SELECT DISTINCT reply_to FROM named_posts WHERE reply_to IS NOT NULL AND NOT gone) answered ON answered.reply_to = p.id
	WHERE NOT p.erased OR answered.reply_to IS NOT NULL
	ORDER BY p.id`

func writePosts(rows pgx.Rows, out *jsontext.Encoder) error {
	var p struct {
		store.Document
		Deleted     bool    `json:"deleted,omitzero"`
		Digest      string  `json:"request_digest,omitzero"`
		AnswersUser *string `json:"answers_user,omitzero"`
		KeepID      bool    `json:"keep_id,omitzero"`
	}
	_, err := pgx.ForEachRow(rows, []any{
		&p.ID, &p.Author, &p.CreatedAt, &p.ExternalID, &p.Deleted,
		&p.Body, (*[]byte)(&p.Data), &p.EditedAt, &p.Actor, &p.ReplyTo, &p.RepostOf, &p.Score, &p.Digest, &p.AnswersUser,
	}, func() error {
		p.KeepID = !store.IDShowsTime(p.ID, p.CreatedAt)
		if p.CreatedAt = p.CreatedAt.UTC(); p.EditedAt != nil {
			*p.EditedAt = p.EditedAt.UTC()
		}
		return json.MarshalEncode(out, &p)
	})
	return err
}
