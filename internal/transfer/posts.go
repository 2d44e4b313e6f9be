package transfer

import (
	"context"
	"io"

	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/tabular"
)

// Posts loads a history. It stores nothing until it has read the whole file.
func (im *Importer) Posts(ctx context.Context, file io.Reader) (report Report, err error) {
	rows := func(yield func(store.Row, error) bool) {
		for post, err := range tabular.Posts(file, func(l tabular.Layout) { report.Layout = l }) {
			var row store.Row
			if err == nil {
				row, err = rowOf(post)
			}
			if err == nil {
				report.Read++
			} else if report.unreadable(err) == nil {
				continue
			}
			if !yield(row, err) {
				return
			}
		}
	}
	observer := store.ImportObserver{Storing: im.Progress, Refused: report.refuse}
	if report.Added, err = store.NewPosts(im.DB, im.Config).Import(ctx, rows, observer); err != nil {
		return report, err
	}
	return report, im.settle(ctx, report.Added, "posts", "users")
}

func rowOf(p tabular.Post) (store.Row, error) {
	row := store.Row{
		Draft: store.Draft{
			Author: p.Author, Actor: p.Actor, Body: p.Body, Data: p.Data,
			ExternalID: p.ExternalID, CreatedAt: p.CreatedAt, Score: p.Score,
		},
		Line: p.Line, ID: p.ID, Answers: p.ReplyTo, Reposts: p.RepostOf, EditedAt: p.EditedAt, Deleted: p.Deleted, RequestDigest: p.Digest,
	}
	err := row.Check()
	return row, atLine(p.Line, err)
}
