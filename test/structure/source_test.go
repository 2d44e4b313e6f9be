package structure

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// computed stands for the part of a string that is not a literal.
const computed = "%s"

// text is a string in the product's Go code, or a whole SQL file.
type text struct {
	pkg   string // its directory
	where string // its file, and the line if that is Go
	value string
}

var sqlComment = regexp.MustCompile(`(?m)--\s.*$`)

// readSQL returns a file without its comments.
func readSQL(t *testing.T, repo fs.FS, name string) string {
	t.Helper()
	content, err := fs.ReadFile(repo, name)
	if err != nil {
		t.Fatal(err)
	}
	return sqlComment.ReplaceAllString(string(content), "")
}

// productTexts returns the texts under cmd and internal, apart from those of tests.
func productTexts(t *testing.T, repo fs.FS) (texts []text) {
	t.Helper()
	err := fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
		top, _, _ := strings.Cut(name, "/")
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			if !slices.Contains([]string{".", "cmd", "internal"}, top) || entry.Name() == "testdata" || entry.Name() == "testkit" {
				return fs.SkipDir
			}
		case path.Ext(name) == ".sql":
			texts = append(texts, text{pkg: path.Dir(name), where: name, value: readSQL(t, repo, name)})
		case path.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go"):
			texts = append(texts, goTexts(t, repo, name)...)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return texts
}

// goTexts returns a file's strings. A concatenation is one text, and a call of pgx's CopyFrom is
// given as the statement that it sends.
func goTexts(t *testing.T, repo fs.FS, name string) (texts []text) {
	t.Helper()
	content, err := fs.ReadFile(repo, name)
	if err != nil {
		t.Fatal(err)
	}
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, name, content, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	add := func(node ast.Node, value string) {
		texts = append(texts, text{pkg: path.Dir(name), where: name + ":" + strconv.Itoa(positions.Position(node.Pos()).Line), value: value})
	}
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.BasicLit:
			add(node, spell(node))
		case *ast.BinaryExpr:
			add(node, spell(node))
		case *ast.CallExpr:
			if method, ok := node.Fun.(*ast.SelectorExpr); ok && method.Sel.Name == "CopyFrom" && len(node.Args) > 1 {
				add(node, "COPY "+spell(node.Args[1])+" FROM STDIN")
			}
		}
		return true
	})
	return texts
}

// spell returns as much of a string's value as its literals give.
func spell(expr ast.Expr) string {
	switch expr := expr.(type) {
	case *ast.BasicLit:
		if value, err := strconv.Unquote(expr.Value); err == nil {
			return value
		}
	case *ast.BinaryExpr:
		if expr.Op == token.ADD {
			return spell(expr.X) + spell(expr.Y)
		}
	case *ast.CompositeLit: // a pgx.Identifier ends with the table
		if len(expr.Elts) > 0 {
			return spell(expr.Elts[len(expr.Elts)-1])
		}
	}
	return computed
}
