package pg

import (
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// SQLSTATE codes, and classes of them.
const (
	uniqueViolation     = "23505"
	readOnlyTransaction = "25006"
	transactionRollback = "40"
	lockNotAvailable    = "55P03"
	undefinedTable      = "42P01"
)

// IsBug reports whether Postgres rejected a statement for a reason that waiting will not mend.
func IsBug(err error) bool {
	return hasClass(err, "21", "22", "23", "42", "P0", "XX")
}

func hasClass(err error, classes ...string) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.ContainsFunc(classes, func(class string) bool { return strings.HasPrefix(failure.Code, class) })
}
