package pg_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

func TestSessionsOverrideUnsafeDefaults(t *testing.T) {
	t.Parallel()
	db, err := pg.Open(t.Context(), testenv.Postgres(t)+"&synchronous_commit=off&default_transaction_isolation=serializable", "")
	rig.Must(t, err)
	defer db.Close()
	var got string
	rig.Must(t, db.QueryRow(t.Context(), "SELECT current_setting('synchronous_commit') || ', ' || current_setting('transaction_isolation')").Scan(&got))
	if got != "on, read committed" {
		t.Errorf("sessions have %s", got)
	}
}

func TestOnlyEncodingsThatHoldAnyTextAreAccepted(t *testing.T) {
	t.Parallel()
	address, err := url.Parse(testenv.Postgres(t))
	rig.Must(t, err)
	admin, err := pg.Open(t.Context(), address.String(), "")
	rig.Must(t, err)
	defer admin.Close()
	open := func(encoding string) error {
		address.Path += "_" + encoding
		_, err := admin.Exec(t.Context(), "CREATE DATABASE "+address.Path[1:]+" TEMPLATE template0 ENCODING "+encoding)
		rig.Must(t, err)
		db, err := pg.Open(t.Context(), address.String(), "")
		if err == nil {
			defer db.Close()
			_, err = db.Migrate(t.Context())
		}
		return err
	}
	rig.Must(t, open("sql_ascii"))
	if err := open("latin1"); err == nil || !strings.Contains(err.Error(), "LATIN1") {
		t.Errorf("got %v, want an error naming the encoding", err)
	}
}
