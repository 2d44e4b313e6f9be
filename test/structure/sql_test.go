package structure

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

// tableName matches a name, which may be quoted or have a schema, or a formatting verb in its place.
const tableName = `(?:ONLY\s+)?(?:\w+\.)?"?(?:\w+|%(?:\[\d+\])?[sv])"?`

var (
	createTable = regexp.MustCompile(`(?i)\bCREATE\s+(?:UNLOGGED\s+)?TABLE\s+(?:IF\s+NOT\s+EXISTS\s+)?(` + tableName + `)` +
		`|\bALTER\s+TABLE\s+\S+\s+RENAME\s+TO\s+(` + tableName + `)`)
	write = regexp.MustCompile(`(?i)\b(?:INSERT\s+INTO|MERGE\s+INTO|DELETE\s+FROM)\s+(` + tableName + `)` +
		`|\bUPDATE\s+(` + tableName + `)(?:\s+AS)?(?:\s+\w+)?\s+SET\b` +
		`|\bCOPY\s+(` + tableName + `)\s*(?:\([^)]*\)\s*)?FROM\b` +
		`|\bTRUNCATE\s+(?:TABLE\s+)?(` + tableName + `(?:\s*,\s*` + tableName + `)*)`)
	// Keywords count in capitals, and in any case where they cannot be prose.
	otherSQL = regexp.MustCompile(`\b(SELECT|WHERE|VACUUM|ANALYZE|LOCK|(CREATE|ALTER|DROP) TABLE)\s|(?i:^\s*select\s.*\sfrom\s)`)
	lastWord = regexp.MustCompile(`[^\s."]+"?\s*$`)
)

// tablesIn returns the names that a pattern's groups match.
func tablesIn(pattern *regexp.Regexp, sql string) (tables []string) {
	for _, match := range pattern.FindAllStringSubmatch(sql, -1) {
		for name := range strings.SplitSeq(strings.Join(match[1:], ""), ",") {
			tables = append(tables, strings.ToLower(strings.Trim(lastWord.FindString(name), "\" \t\n")))
		}
	}
	return tables
}

// writers returns, for each table that the migrations create, the packages that write it and one
// place where each does. A statement that computes its table's name is taken to write every table
// whose bare name is a string in that package.
//
// The migrations' functions, such as create_users, are how a table's package lets others write it
// within their own statement. Calling one does not count.
func writers(t *testing.T, repo fs.FS) map[string]map[string]string {
	t.Helper()
	migrations, err := fs.Glob(repo, "migrations/*.sql")
	if err != nil || len(migrations) == 0 {
		t.Fatalf("found no migrations (%v)", err)
	}
	found := map[string]map[string]string{}
	for _, name := range migrations {
		for _, table := range tablesIn(createTable, readSQL(t, repo, name)) {
			found[table] = map[string]string{}
		}
	}
	texts := productTexts(t, repo)
	named := map[string][]string{} // by package
	for _, text := range texts {
		if found[text.value] != nil {
			named[text.pkg] = append(named[text.pkg], text.value)
		}
	}
	for _, text := range texts {
		for _, table := range tablesIn(write, text.value) {
			candidates := []string{table}
			if strings.HasPrefix(table, "%") {
				if candidates = named[text.pkg]; len(candidates) == 0 {
					t.Errorf("%s writes a table that its package never names", text.where)
				}
			}
			for _, table := range candidates {
				if found[table] != nil {
					found[table][text.pkg] = text.where
				}
			}
		}
	}
	return found
}

// sharedTables describes each table that several packages write.
func sharedTables(t *testing.T, repo fs.FS) (shared []string) {
	t.Helper()
	for table, places := range writers(t, repo) {
		if len(places) > 1 {
			shared = append(shared, fmt.Sprintf("%s is written at %s", table, strings.Join(slices.Sorted(maps.Values(places)), " and ")))
		}
	}
	return shared
}

// adapterSQL returns the places where an adapter holds SQL.
func adapterSQL(t *testing.T, repo fs.FS) (places []string) {
	t.Helper()
	adapter := regexp.MustCompile(`^(cmd|internal/(cli|httpapi|console))(/|$)`)
	for _, text := range productTexts(t, repo) {
		if adapter.MatchString(text.pkg) && (write.MatchString(text.value) || otherSQL.MatchString(text.value)) {
			places = append(places, text.where)
		}
	}
	return slices.Compact(places)
}

var thisRepo = os.DirFS("../..")

func TestEachTableHasOneWritingPackage(t *testing.T) {
	for _, shared := range sharedTables(t, thisRepo) {
		t.Error(shared)
	}
}

func TestAdaptersHoldNoSQL(t *testing.T) {
	for _, place := range adapterSQL(t, thisRepo) {
		t.Errorf("%s holds SQL; move it to the package that owns the table", place)
	}
}

// repoWith has a table of notes, a package that writes it, and one more file with the given Go
// statements or SQL.
func repoWith(name, content string) fs.FS {
	if strings.HasSuffix(name, ".go") {
		content = "package p; func _() { " + content + " }"
	}
	return fstest.MapFS{
		"migrations/00001_notes.sql": {Data: []byte("CREATE UNLOGGED TABLE notes (id bigint);")},
		"internal/a/a.sql":           {Data: []byte("INSERT INTO notes VALUES (1)")},
		name:                         {Data: []byte(content)},
	}
}

func TestASecondWriterIsNoticed(t *testing.T) {
	for code, writes := range map[string]bool{
		`run("INSERT INTO notes VALUES (1)")`:                  true,
		`run("with x as (update notes n set id = 1) select")`:  true,
		`run("DELETE FROM " + "fanline.notes")`:                true,
		"run(`MERGE INTO\n\"notes\" USING x ON true`)":         true,
		`run("COPY notes (id) FROM STDIN")`:                    true,
		`run("TRUNCATE TABLE other, notes")`:                   true,
		`tx.CopyFrom(ctx, pgx.Identifier{"notes"}, nil, nil)`:  true,
		`table := "notes"; run("DELETE FROM " + table)`:        true,
		`run(fmt.Sprintf("UPDATE %[1]s SET id = 1", "notes"))`: true,
		`run("SELECT FROM notes FOR UPDATE SKIP LOCKED")`:      false,
		`run("COPY notes TO STDOUT")`:                          false,
		`run("INSERT INTO notes_of_others SELECT FROM notes")`: false,
		`fmt.Errorf("update notes: %w") /* TRUNCATE notes */`:  false,
	} {
		if got := sharedTables(t, repoWith("internal/b/b.go", code)); len(got) > 0 != writes {
			t.Errorf("%s gave %q", code, got)
		}
	}
	want := []string{"notes is written at internal/a/a.sql and internal/b/b.sql"}
	if diff := cmp.Diff(want, sharedTables(t, repoWith("internal/b/b.sql", "DELETE FROM notes"))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestSQLInAnAdapterIsNoticed(t *testing.T) {
	for code, isSQL := range map[string]bool{
		`run("SELECT 1")`:             true,
		`run("select id from notes")`: true,
		`run("DELETE FROM notes")`:    true,
		`say("Delete a post")`:        false,
	} {
		if got := adapterSQL(t, repoWith("internal/httpapi/notes.go", code)); len(got) > 0 != isSQL {
			t.Errorf("%s gave %q", code, got)
		}
	}
}
