package pg_test

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// slowLink gives one long line every tenth of a second, until its time is up.
type slowLink struct{ until time.Time }

func (l slowLink) Read(p []byte) (int, error) {
	time.Sleep(100 * time.Millisecond)
	if time.Now().After(l.until) {
		return 0, io.EOF
	}
	return copy(p, append(bytes.Repeat([]byte("x"), len(p)-1), '\n')), nil
}

func TestASlowCopyIsNotTakenForAStalledSession(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	p := rig.New(t).Start(rig.Worker)
	p.Manual().Exec("CREATE TABLE copied (line text)")
	rig.Must(t, pg.Tx(t.Context(), p.DB, func(tx pgx.Tx) error {
		longerThanAStall := slowLink{until: time.Now().Add(7 * time.Second)}
		_, err := tx.Conn().PgConn().CopyFrom(t.Context(), longerThanAStall, "COPY copied FROM STDIN")
		return err
	}))
}
