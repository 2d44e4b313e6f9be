package transfer

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/transfer/tabular"
)

// PostOptions say how to read a history.
type PostOptions struct {
	tabular.Options
	// UnknownParents takes a reply to a post that is nowhere to be found as a reply to someone unknown.
	UnknownParents bool
}

// Posts loads a history. It stores nothing until it has read the whole file.
func (im *Importer) Posts(ctx context.Context, file io.Reader, opts PostOptions) (report Report, err error) {
	opts.Detected = func(l tabular.Layout) { report.Layout = l }
	rows := func(yield func(store.Row, error) bool) {
		for row, err := range readPosts(file, opts.Options) {
			if err == nil {
				if report.Read++; len(report.First) < maxFirst {
					report.First = append(report.First, describePost(row))
				}
			} else if report.skip(err) == nil {
				continue
			}
			if !yield(row, err) {
				return
			}
		}
	}
	counts, err := im.Store.Import(ctx, rows, store.ImportOptions{
		DryRun: im.DryRun, RestoreRemoved: im.RestoreRemoved, UnknownParents: opts.UnknownParents,
		Storing: im.Progress, Refused: report.refuse,
	})
	report.Added, report.Erased, report.Removed = counts.Added, counts.Erased, counts.Removed
	if err != nil {
		return report, err
	}
	return report, im.settle(ctx, report.Added, "posts", "users")
}

// describePost lists the fields that a row has.
func describePost(row store.Row) string {
	var parts []string
	add := func(name, value string) {
		if value != "" {
			parts = append(parts, name+" "+tabular.Quote(value))
		}
	}
	addTime := func(name string, at time.Time) {
		if !at.IsZero() {
			parts = append(parts, name+" "+at.Format(time.RFC3339Nano))
		}
	}
	add("id", row.ID)
	add("external_id", row.ExternalID)
	add("author", row.Author)
	add("actor", row.Actor)
	addTime("created_at", row.CreatedAt)
	addTime("edited_at", row.EditedAt)
	add("reply_to", row.Answers)
	add("repost_of", row.Reposts)
	add("body", row.Body)
	add("data", string(row.Data))
	if row.Score != nil {
		parts = append(parts, fmt.Sprint("score ", *row.Score))
	}
	if row.Deleted {
		parts = append(parts, "deleted")
	}
	return strings.Join(parts, ", ")
}
