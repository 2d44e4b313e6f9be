package transfer

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"testing"
	"testing/iotest"

	textunicode "golang.org/x/text/encoding/unicode"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/transfer/tabular"
)

// transcript renders rows as show does, a restricted row as -, a bad row as !LINE and a
// fatal error as !, and also returns the errors' messages.
func transcript[T any](rows iter.Seq2[T, error], show func(T) string) (got, messages string) {
	var parts []string
	for row, err := range rows {
		if err == nil {
			parts = append(parts, show(row))
			continue
		}
		messages += err.Error() + "\n"
		if errors.Is(err, errRestricted) {
			parts = append(parts, "-")
		} else if bad, ok := errors.AsType[*tabular.RowError](err); ok {
			parts = append(parts, fmt.Sprint("!", bad.Line))
		} else {
			parts = append(parts, "!")
		}
	}
	return strings.Join(parts, " "), messages
}

func readEdges(r io.Reader, opts EdgeOptions) (got, messages string) {
	return transcript(edgeFile{opts, graph.Follows}.edges(r), func(e graph.Edge) string { return e.From + ">" + e.To })
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	if _, err := io.WriteString(w, text); err != nil || w.Close() != nil {
		panic("writing to memory failed")
	}
	return b.String()
}

func utf16(text string, bom textunicode.BOMPolicy) string {
	encoded, err := textunicode.UTF16(textunicode.LittleEndian, bom).NewEncoder().String(text)
	if err != nil {
		panic(err)
	}
	return encoded
}

var edgeFiles = []struct{ name, file, want, message string }{
	{"empty", "", "", ""},
	{"only a header", "follower,author\n", "", ""},
	{"commas", "1,2\n3,4", "1>2 3>4", ""},
	{"semicolons and decimal commas", "1;2;0,5\n3;4;1,5\n", "1>2 3>4", ""},
	{"spaces and decimal commas", "1 2 0,5\n3 4 1,5\n", "1>2 3>4", ""},
	{"tabs and spaces", " 1\t2\n3   4 \n5\t\t6\n", "1>2 3>4 5>6", ""},
	{"tabs between names", "Ana Li\tBo, Jr\nCy Wu\tDi Xu\n", "Ana Li>Bo, Jr Cy Wu>Di Xu", ""},
	{"commas between names", "Ana Maria Li,Bo\nCy Wu,Di\n", "Ana Maria Li>Bo Cy Wu>Di", ""},
	{"padding", "ana , bo\n \"cy\" , \" di\"\n", "ana>bo cy> di", ""},
	{"every line ending", "1,2\r\n3,4\r5,6\n\r\nbad\n", "1>2 3>4 5>6 !5", "line 5"},
	{"empty rows", "\n,,\nana,bo,\n,\n\"\",\"\"\ncy,di,\n", "ana>bo cy>di", ""},
	{"comments", "# one, two\n% sym\n1 2\n  # three\n3 4 # four\n", "1>2 3>4", ""},
	{"further columns", "ana,bo,2024-01-01 10:00\ncy,di\ned,flo,0.5,\n", "ana>bo cy>di ed>flo", ""},
	{"named further columns", "from,to,note,weight\ncy,di\ned,flo,\"two\nlines\",2\n", "cy>di ed>flo", ""},
	{"times", "1 2 1082040961\n3 4 1082155839\n", "1>2 3>4", ""},
	{"weights and times", "1 2 5 2024-01-01 10:00:00\n1 3 1 2024-01-02 10:00:00\n", "1>2 1>3", ""},
	{"NetworkX", "1 2 {}\n3 4 {}\n", "1>2 3>4", ""},
	{"quoted ids", "\"#go\" \"Bo Li\"\n\"%\" \"say \"\"hi\"\"\"\n", `#go>Bo Li %>say "hi"`, ""},
	{"pipes in ids", "auth0|1 auth0|2\n", "auth0|1>auth0|2", ""},
	{"BOMs", "\ufefffollower,author\n1,2\n\ufeff3,4\n", "1>2 3>4", ""},
	{"UTF-16 in gzip", gzipped(utf16("zoë\tbo\r\n", textunicode.UseBOM)), "zoë>bo", ""},

	{"words are ids", "ana bo\ncy di\ned flo\ngus hal\n", "ana>bo cy>di ed>flo gus>hal", ""},
	{"numbered words are ids", "user1,user2\nuser2,user3\n", "user1>user2 user2>user3", ""},
	{"words and numbers", "ana,bo\n0,ana\n1,2\n3,4\n", "ana>bo 0>ana 1>2 3>4", ""},
	{"an unusual first edge among its users", "Ana,bo\nbo,cy\ncy,di\n", "Ana>bo bo>cy cy>di", ""},
	{"capitals throughout", "Ana Bo\nCy Di\ned flo\nGus hal\n", "Ana>Bo Cy>Di ed>flo Gus>hal", ""},
	{"header words as ids", "a,b\nc,d\ne,f\nfrom,to\n", "a>b c>d e>f from>to", ""},
	{"header sets the order", "id;Followee ID;FOLLOWER_ID\n9;bo;ana\n", "ana>bo", ""},
	{"user and follower", "user_id,follower_id\nbo,ana\n", "ana>bo", ""},
	{"user and following", "userId|followingId\nana|bo\n", "ana>bo", ""},
	{"ids over names", "fan_name,fan_id,author_name,author_id\nAna,1,Bo,2\n", "1>2", ""},
	{"header in a comment", "# Graph\n# ToNodeId\tFromNodeId\n2\t1\n", "1>2", ""},
	{"prose in a comment", "# to or from anyone\n1 2 0.5 4\n", "1>2", ""},
	{"unfamiliar header", "node_1,node_2\n1,2\n3,4\n", "1>2 3>4", ""},
	{"titles above a header", "sep=,\nUser follows,\nExported:,today\n\nauthor,follower\nbo,ana\n", "ana>bo", ""},
	{"title above numbers", "Edges from one user to another\n1 2\n3 4\n", "1>2 3>4", ""},
	{"title above words", "User follows\nana,bo\ncy,di\n", "ana>bo cy>di", ""},
	{"labelled title", "app: notes\nana bo\ncy di\n", "ana>bo cy>di", ""},
	{"a row id under a header", "id follower author\n77 1 2\n", "1>2", ""},
	{"a column's name as a user", "fan,ana\nfan,bo\n", "fan>ana fan>bo", ""},
	{"spaces and weights", "ana bo 0,5\ncy di 1,5\n", "ana>bo cy>di", ""},
	{"Matrix Market", "%%MatrixMarket matrix coordinate\n4 4 2\n1 2\n3 4\n", "1>2 3>4", ""},

	{"short rows", "1\n1,2\n3\n4,\n,5\n6,7\n8,9\n", "!1 1>2 !3 !4 !5 6>7 8>9", `column 2, "" is missing`},
	{"one column", "ana\nbo\n", "!", "--follower"},
	{"null", "1\t2\n3\t\\N\n", "1>2 !2", "missing"},
	{"another separator", "1 2\n3 4\n5 6\n7, 8\n", "1>2 3>4 5>6 !4", "does not fit"},
	{"stray quote", "a,b\n\"c,d\ne,f\n\"g\"h,i\n", "a>b !2 e>f !4", "never closed"},
	{"line break in an id", "a,b\n\"c\nd\",e\n", "a>b !2 !3", "never closed"},
	{"control character", "a,b\nc,d\x1b\n", "a>b !2", `"d\x1b"`},
	{"altered ids", "1;2\n1.23457E+17;4\n5;6.0\n1,234;7\n#N/A;8\n9;\"6.0\"\n", "1>2 !2 !3 !4 !5 9>6.0", "spreadsheet"},
	{"Latin-1", "a,b\nzo\xeb,b\nc,d\n", "a>b !2 c>d", "UTF-8"},
	{"UTF-16 without a BOM", utf16("a,b", textunicode.IgnoreBOM), "!", "UTF-8"},
	{"placeholders", "ana,bo\n-,-\n—,cy\ndi,n/a\n?,...\n\"-\",🎉\n", "ana>bo !2 !3 !4 !5 ->🎉", `"-" looks like a placeholder`},
	{"a rule under a header", "node1,node2\n---,---\n1,2\nN/A,N/A\n3,4\n", "!2 1>2 !4 3>4", "placeholder"},
	{"a placeholder is no title", "n/a,2\n3,4\nNaN,6\n7,8\n", "!1 3>4 !3 7>8", "placeholder"},
	{"text above JSON", "// edges\n" + `{"to": "bo", "from": "ana"}`, "!1 ana>bo", "not one JSON object"},
	{"a code fence", "```\n1,2\n```\n", "!1 1>2 !3", ""},
	{"arrows", "1 -> 2\n", "!1", "placeholder"},
	{"header again", "from,to\n1,2\nfrom,to\n3,4\n", "1>2 !3 3>4", "repeats the header"},

	{"title or edge", "My list\nfollower author\nana bo\n", "!", "start it with #"},
	{"long title or edge", "My follow list\nana bo\ncy di\ned flo\n", "!", "unlike the rows"},
	{"capitalised title or edge", "Follow list\nana bo\ncy di\n", "!", `line 1, "Follow list", is unlike`},
	{"dated title or edge", "exported,2024-03-01\nana,bo\ncy,di\n", "!", "unlike the rows"},
	{"two titles or edges", "Our graph\nMarch 2024\n\nana bo\ncy di\ned flo\n", "!", `line 1, "Our graph", is unlike`},
	{"title with a number or edge", "rows,3\n1,2\n2,3\n3,1\n", "!", "unlike the rows"},
	{"header or edge", "left,right\nu_1,u_2\nu_2,u_3\nu_3,u_1\n", "!", "unlike the rows"},
	{"header with half an order", "star,follower\n1,2\n3,4\n", "!", "to be the author"},
	{"JSON array", `[{"from":"ana","to":"bo"}]`, "!", "one object on each line"},
	{"unfamiliar header above numbers", "left,right\n1,2\n", "!", "--columns"},
	{"unfamiliar header between spaces", "star watcher\n1 2\n", "!", "--columns"},
	{"unfamiliar header above words", "the_one_followed,the_one_following\nana,bo\n", "!", "--columns"},
	{"two names for one user", "user_id,username\n1,ana\n", "!", "to be the author"},
	{"two authors", "follower,author,friend\nana,bo,cy\n", "!", "could both be the author"},
	{"a row id above numbers", "77,1,2\n78,1,3\n", "!", "row's own id"},
	{"a row id above long numbers", "77,1234567890,1234567891\n", "!", "row's own id"},
	{"dates for users", "ana,2024-03-01\nbo,2024-03-02\n", "!", "unlike a user"},
	{"flags for users", "ana,true\nbo,false\n", "!", "--follower"},
	{"a header of blocks", "blocked blocker\nbo ana\n", "!", "not follows"},
	{"an export of mutes", `{"reader":"ana","other":"bo"}`, "!", "not follows"},
	{"a first object that is not understood", `{"who":"ana","whom":"bo"}`, "!", "--map"},

	{"states", "from,to,Follow State\na,b,Accepted\nc,d,pending\ne,f,\n", "a>b - e>f", ""},
	{"a time that permits", "from,to,approved_at\na,b,2024-01-01\nc,d,\ne,f\n", "a>b - -", ""},
	{"a flag that forbids", `{"from":"a","to":"b","isPending":true}` + "\n" + `{"from":"c","to":"d","isPending":false}`, "- c>d", ""},
	{"a state in code", "from,to,status\na,b,2\n", "!", "--map NAME=-"},
	{"a state under any name", "from,to,stand\na,b,pending\n", "!", "may restrict"},
	{"mixed relations", "from,to,type\na,b,follow\nc,d,block\n", "a>b !", "may restrict"},
	{"a state with no name", "a,b,\nc,d,pending\n", "a>b !", "--columns"},
	{"a flag with no name", "1,2,1\n1,3,0\n", "1>2 !", "--columns"},
	{"doubt beyond the sample", strings.Repeat("a,b\n", tabular.SampleRows) + "c,d,pending\ne,f\n", strings.Repeat("a>b ", tabular.SampleRows) + "!101 e>f", ""},
}

func TestEdges(t *testing.T) {
	for _, tt := range edgeFiles {
		t.Run(tt.name, func(t *testing.T) {
			for _, r := range []io.Reader{strings.NewReader(tt.file), iotest.OneByteReader(strings.NewReader(tt.file))} {
				if got, messages := readEdges(r, EdgeOptions{}); got != tt.want || !strings.Contains(messages, tt.message) {
					t.Fatalf("got %q, want %q with a message about %q:\n%s", got, tt.want, tt.message, messages)
				}
			}
		})
	}
}

func columns(names string) EdgeOptions {
	return EdgeOptions{Options: tabular.Options{Columns: strings.Split(names, ",")}}
}

func TestEdgeFlags(t *testing.T) {
	mapped := func(name, field string) EdgeOptions {
		return EdgeOptions{Options: tabular.Options{Map: map[string]string{name: field}}}
	}
	headed := func(opts EdgeOptions, has bool) EdgeOptions {
		opts.Header = &has
		return opts
	}
	me := EdgeOptions{Follower: "me"}
	for name, tt := range map[string]struct {
		opts                EdgeOptions
		file, want, message string
	}{
		"columns with no header":       {columns("id,follower,author,-"), "77,a,b,x\n78,c,d,y\n", "a>b c>d", ""},
		"columns over a header":        {columns("author,follower"), "Export\nstar,watcher\n1,2\n", "2>1", ""},
		"columns over a known header":  {columns("author,follower"), "blocker,blocked\na,b\n", "b>a", ""},
		"columns over a possible one":  {columns("follower,author"), "fan,ana\nbo,cy\n", "!", "--header=false"},
		"no header":                    {headed(columns("follower,author"), false), "fan,ana\nbo,cy\n", "fan>ana bo>cy", ""},
		"a header":                     {headed(columns("follower,author"), true), "wer,wen\nbo,cy\n", "bo>cy", ""},
		"columns keep a later state":   {columns("follower,author"), "from,to,status\na,b,pending\n", "-", ""},
		"columns name a state":         {columns("follower,author,status"), "a,b,accepted\nc,d,pending\n", "a>b -", ""},
		"columns make no date a user":  {columns("follower,author"), "follower,created_at\na,2024-01-01\n", "!", "unlike a user"},
		"a misspelt column":            {columns("folower,author"), "a,b\n", "!", `"folower" is no field`},
		"a column twice":               {columns("follower,author,author"), "a,b,c\n", "!", "both be the author"},
		"columns of JSON":              {columns("follower,author"), `{"a":1,"b":2}`, "!", "--map instead"},
		"a mapped name":                {mapped("star", "author"), "star,follower\na,b\n", "b>a", ""},
		"a mapped member":              {mapped("whom", "author"), `{"whom":"a","follower":"b"}`, "b>a", ""},
		"a dropped state":              {mapped("status", "-"), "from,to,status\na,b,pending\n", "a>b", ""},
		"a mapped name that is absent": {mapped("stat", "-"), "from,to,status\na,b,pending\n", "!", `--map names "stat"`},
		"one user's list":              {me, "ana\nbo\n", "me>ana me>bo", ""},
		"one user's headed list":       {me, "Account address\nana@one.example\n", "me>ana@one.example", ""},
		"one user's followers":         {EdgeOptions{Follower: "me", Reverse: true}, "user_id,since\n1,2024\n", "1>me", ""},
		"everyone's list":              {me, "user_id,target_id\n1,2\n", "!", "leave out --follower"},
		"everyone's bare list":         {me, "1,2\n1,3\n", "!", "column 2 has no name"},
	} {
		t.Run(name, func(t *testing.T) {
			if got, messages := readEdges(strings.NewReader(tt.file), tt.opts); got != tt.want || !strings.Contains(messages, tt.message) {
				t.Errorf("got %q, want %q with a message about %q:\n%s", got, tt.want, tt.message, messages)
			}
		})
	}
}

func TestEdgesReverseAndLayout(t *testing.T) {
	var layout string
	got, _ := readEdges(strings.NewReader("Our graph\nauthor;since;follower\nbo;2020;ana\n"),
		EdgeOptions{Reverse: true, Options: tabular.Options{Detected: func(l tabular.Layout) { layout = l.String() }}})
	const want = `semicolon-separated; reading "author", "follower"; ignoring "since"; skipping the title "Our graph"`
	if got != "bo>ana" || layout != want {
		t.Errorf("got %s and the layout %s", got, layout)
	}
}

func TestAHugeLineStopsTheReading(t *testing.T) {
	got, messages := readEdges(strings.NewReader("1,2\n3,"+strings.Repeat("4", 3<<20)+"\n5,6\n"), EdgeOptions{})
	if got != "1>2 !" || !strings.Contains(messages, "line 2 is longer than 1 MiB") {
		t.Errorf("got %.100q: %.200s", got, messages)
	}
}

func TestTruncatedGzipYieldsNoHalfRow(t *testing.T) {
	var file strings.Builder
	for i := range 300 {
		fmt.Fprintf(&file, "%d,%d\n", 1000+i, 5000+i*i%997)
	}
	whole := gzipped(file.String())
	all, _ := readEdges(strings.NewReader(whole), EdgeOptions{})
	for n := 2; n < len(whole); n += 7 {
		got, _ := readEdges(strings.NewReader(whole[:n]), EdgeOptions{})
		if rows, failed := strings.CutSuffix(got, "!"); !failed || !strings.HasPrefix(all+" ", rows) {
			t.Fatalf("the first %d bytes gave %q", n, got)
		}
	}
}

func FuzzEdges(f *testing.F) {
	for _, tt := range edgeFiles {
		f.Add(tt.file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		for _, opts := range []EdgeOptions{{}, {Follower: "me"}, columns("-,author,follower")} {
			for e, err := range (edgeFile{opts, graph.Follows}).edges(strings.NewReader(file)) {
				if err == nil && (!isID(e.From) || !isID(e.To)) {
					t.Fatalf("got %#v", e)
				}
			}
		}
	})
}

func FuzzExportedEdgesReadBack(f *testing.F) {
	f.Add("follower", "author")
	f.Add("#go", ` "Bo"; Li, `)
	f.Add("NULL", "1E+5")
	f.Add("\ufeff", " ")
	f.Fuzz(func(t *testing.T, a, b string) {
		if !isID(a) || !isID(b) {
			return
		}
		file := "follower,author\n" + csvRow(a, b) + csvRow(b, a)
		if got, messages := readEdges(strings.NewReader(file), EdgeOptions{}); got != a+">"+b+" "+b+">"+a {
			t.Fatalf("%q gave %q: %s", file, got, messages)
		}
	})
}

func isID(s string) bool { return ids.CheckName("", s) == nil }

func csvRow(fields ...string) string {
	for i, f := range fields {
		fields[i] = `"` + strings.ReplaceAll(f, `"`, `""`) + `"`
	}
	return strings.Join(fields, ",") + "\n"
}

func BenchmarkEdges(b *testing.B) {
	const rows = 100_000
	for name, format := range map[string]string{"numbers": "%d\t%d\n", "quoted": "\"user_%d\",\"user_%d\"\n"} {
		var file []byte
		for i := range rows {
			file = fmt.Appendf(file, format, i, i*7919%rows)
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for _, err := range Follows(bytes.NewReader(file), EdgeOptions{}) {
					if err != nil {
						b.Fatal(err)
					}
				}
			}
			b.ReportMetric(float64(b.N)*rows/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
