package graph

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// View is one feed's follows, and its owner's mutes and blocks, at one version. Each set ascends.
type View struct {
	Version  int64
	Sources  []ids.User // followed and not hidden
	Unpushed []ids.User // the sources whose posts are not pushed to this reader
	Added    []ids.User // the sources whose pushes began, or began again, after the version that was given
	Hidden   []ids.User // muted, blocked, or blocking the reader
}

// View reads the edges behind a reader's feed in one statement. That of an unknown reader is empty.
func (g *Graph) View(ctx context.Context, from pg.Source, reader Reader, addedAfter int64) (View, error) {
	views, err := pg.Select[View]{
		SQL: `
		SELECT edge_version, f.*, (SELECT string_agg(int8send(other), '') FROM (
			SELECT other FROM mutes WHERE reader = $1 UNION ALL
			SELECT other FROM blocks WHERE reader = $1 UNION ALL
			SELECT reader FROM blocks WHERE other = $1) h)
		FROM users, (
			SELECT string_agg(int8send(author), ''), string_agg(int8send(author), '') FILTER (WHERE NOT push),
				string_agg(int8send(author), '') FILTER (WHERE push AND pushed_since > $3)
			FROM follows WHERE follower = $2) f
		WHERE id = $1`,
		Scan: scanView,
		// A standby's may be older than the reader. It may also be newer than the primary shows, while a
		// commit waits for another standby, and workers do not yet push along such edges.
		Accept: func(views []View) bool { return len(views) == 1 && views[0].Version == reader.Version },
	}.Run(ctx, from, reader.ID, reader.Feed, addedAfter)
	if err != nil {
		return View{}, fmt.Errorf("read a reader's edges: %w", err)
	}
	if len(views) == 0 {
		return View{}, nil
	}
	return views[0], nil
}

func scanView(row pgx.CollectableRow) (v View, err error) {
	var followed, unpushed, added, hidden []byte
	err = row.Scan(&v.Version, &followed, &unpushed, &added, &hidden)
	v.Hidden = setOf(hidden, nil)
	v.Sources, v.Unpushed, v.Added = setOf(followed, v.Hidden), setOf(unpushed, v.Hidden), setOf(added, v.Hidden)
	return v, err
}

func setOf(packed []byte, except []ids.User) []ids.User {
	return ids.Without(ids.SetOf(ids.Unpack[ids.User](packed)), except)
}
