package transfer

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/transfer/tabular"
)

func transcribePosts(file string) (got, messages string) {
	return transcript(readPosts(strings.NewReader(file), tabular.Options{}), func(p store.Row) string { return p.Author + ":" + p.Body })
}

func TestEveryPostField(t *testing.T) {
	want := store.Row{
		Draft: store.Draft{
			Author: "0", Actor: "zoë", Body: " two\r\nlines ", Data: []byte(`{"n":1.10}`), ExternalID: "x1",
			CreatedAt: time.Date(2024, 3, 1, 14, 30, 0, 0, time.UTC), Score: new(2.5),
		},
		ID: "9007199254740993", EditedAt: time.Date(2024, 3, 2, 0, 0, 0, 0, time.UTC), Answers: "7", Line: 2,
	}
	for _, file := range []string{
		"\n" + `{"id":9007199254740993,"author":0,"body":" two\r\nlines ","data":{"n": 1.10},"external_id":"x1",` +
			`"created_at":1709303400,"edited_at":"2024-03-02","actor":"zo\u00eb","reply_to":7,"repost_of":null,"score":2.5,"deleted":false}`,
		"Post ID;User;Text;Metadata;externalId;Timestamp;EDITED_AT;actor;in_reply_to;reblog_of_id;Score;deleted_at\n" +
			"9007199254740993;0;\" two\r\nlines \";\"{\"\"n\"\": 1.10}\";x1;2024-03-01 15:30:00+01;2 Mar 2024;zoë;7;;2,5;\n",
	} {
		var got []store.Row
		for p, err := range readPosts(strings.NewReader(file), tabular.Options{}) {
			if err != nil {
				t.Error(err)
			}
			got = append(got, p)
		}
		if diff := cmp.Diff([]store.Row{want}, got); diff != "" {
			t.Errorf("%s\n(-want +got):\n%s", file, diff)
		}
	}
}

const okJSON = `{"author":"a","body":"hi"}` + "\n"

var postFiles = []struct{ name, file, want, message string }{
	{"empty", "\n", "", ""},
	{"title, comment and empty rows", "Our posts,,\n# note\n,,\nauthor,body,\n\na,hi,\n,,\nb,yo\n", "a:hi b:yo", ""},
	{"a body is no comment", "body\tauthor\n#go \"now\" \ta\nNULL\tb\n", `a:#go "now"  b:NULL`, ""},
	{"padding", "author, body\na, hi\nb, \" yo\"\n", "a:hi b: yo", ""},
	{"spaces beside a quoted field are text", "author,body\n\"a\", hi \nb,\"say \"\"x\"\" , y\" \n", `a: hi  b:say "x" , y`, ""},
	{"own name beats a synonym", "user,author,text,body\nx,a,y,hi\n", "a:hi", ""},
	{"nulls", "author,body,created_at,score\na,hi,\\N,NULL\n", "a:hi", ""},
	{"JSON", "\ufeff# note\n" + okJSON + "\r\n" + `{"User":"b","repost_of":1,"data":null,"likes":[1]}`, "a:hi b:", ""},
	{"a short row", "author,body,links\na,hi\n", "a:hi", ""},
	{"backslashes that no dump writes", "author\tbody\na\tC:\\Users\\new\nb\t\"\\n\"\n", `a:C:\Users\new b:\n`, ""},
	{"visibility", "author,body,visibility,is_private\na,hi,public,f\nb,yo,direct,f\nc,ho,public,t\n", "a:hi - -", ""},

	{"a row that lacks its visibility", "author,body,visibility\na,hi\n", "!2", "this row 2"},
	{"unquoted comma", "author,body\na,hi, all\nb,yo\n", "!2 b:yo", "quote text"},
	{"unquoted line break", "author,body\na,hi\nall\n", "a:hi !3", "this row 1"},
	{"lines are counted through quotes", "author,body\na,\"1\n\n2\"\n,x\n", "a:1\n\n2 !5", "author is missing"},
	{"unclosed quote", "author,body\na,\"hi\nb,yo\n", "!2", "runs to line 3"},
	{"Latin-1 on a later line", "author,body\na,\"hi\ncaf\xe9\n!\"\nb,yo\n", "!2 b:yo", "UTF-8"},
	{"bad data", "author,body,data\na,hi,[1]\nb,yo,{\n", "!2 !3", "not a JSON object"},
	{"bad scores", "author;body;score\na;x;1,234\na;x;NaN\na;x;1,234.5\na;x;1.234\n", "!2 !3 !4 !5", "thousands"},
	{"a point is decimal between commas", "author,body,score\na,hi,1.234\n", "a:hi", ""},
	{"placeholders", "author,body,actor\n-,-,-\na,hi,n/a\nb,-,\n", "!2 !3 b:-", "placeholder"},
	{"bad flag", "author,body,deleted\na,hi,maybe\n", "!2", `deleted "maybe"`},
	{"header again", "author,body\nauthor,body\n", "!2", "repeats the header"},
	{"broken JSON", okJSON + `{"author":"a",` + "\nwords\n" + okJSON, "a:hi !2 !3 a:hi", "not one JSON object"},
	{"two objects", strings.TrimSpace(okJSON) + okJSON, "!1", "after top-level value"},
	{"Latin-1 JSON", "{\"author\":\"a\",\"body\":\"caf\xe9\"}", "!1", "UTF-8"},
	{"half a surrogate pair", `{"author":"a","body":"\ud83d"}`, "!1", "surrogate"},
	{"a name twice", `{"author":"a","author":"b","body":""}`, "!1", "duplicate"},
	{"wrong types", `{"author":{"id":1},"body":""}` + "\n" + `{"author":true,"body":""}`, "!1 !2", "not a string or a number"},
	{"no content", `{"author":"a","bdy":"hi"}`, "!", `body (not understood: "bdy")`},

	{"visibility in code", "author,body,visibility\na,hi,3\n", "!", "may restrict"},
	{"addressees", `{"author":"a","content":"hi","to":["b"]}`, "!", "may restrict"},
	{"a dump's line break", "author\tbody\na\tone\\ntwo\n", "!", "export it as CSV"},
	{"a dump's null", "author,body,repost_of\na,\\N,1\n", "!", "export it as CSV"},
	{"no header", "a,hi\n", "!", "--columns"},
	{"two synonyms", "user_id,username,body\n1,a,hi\n", "!", "could both be the author"},
	{"JSON array", "[\n" + okJSON + "]", "!", "one object on each line"},
}

func TestPosts(t *testing.T) {
	for _, tt := range postFiles {
		t.Run(tt.name, func(t *testing.T) {
			if got, messages := transcribePosts(tt.file); got != tt.want || !strings.Contains(messages, tt.message) {
				t.Errorf("got %q, want %q with a message about %q:\n%s", got, tt.want, tt.message, messages)
			}
		})
	}
}

func TestPostFlags(t *testing.T) {
	toData := tabular.Options{Map: map[string]string{"url": "data.media", "n": "data.n"}}
	byPosition := tabular.Options{Columns: []string{"-", "body", "author"}}
	for _, tt := range []struct {
		opts       tabular.Options
		file, want string
	}{
		{toData, "author,url,n,data\na,\"x\"\"y\",1,\"{\"\"k\"\": 1}\"\nb,z,,{}\n", `a:{"k":1,"media":"x\"y","n":"1"} b:{"media":"z"}`},
		{toData, `{"author":"a","n":1.50,"url":["x"]}` + "\n" + `{"author":"a","n":1,"data":{"n":2}}`, `a:{"n":1.50,"media":["x"]} !2`},
		{byPosition, "1,Hello there,ana\n2,time,bo\n", "ana:Hello there bo:time"},
		{byPosition, "id,comment_text,user_id\n1,hi,2\n", "2:hi"},
		{tabular.Options{Map: map[string]string{"url": "data.a.b"}}, "author,url\na,x\n", "!"},
	} {
		got, messages := transcript(readPosts(strings.NewReader(tt.file), tt.opts), func(p store.Row) string { return p.Author + ":" + p.Body + string(p.Data) })
		if got != tt.want {
			t.Errorf("%s gave %s, want %s\n%s", tt.file, got, tt.want, messages)
		}
	}
}

func TestAStrayQuoteSwallowsOneMiBAtMost(t *testing.T) {
	row := "b," + strings.Repeat("y", 1000) + "\n"
	got, _ := transcribePosts("author,body\na,\"hi\n" + strings.Repeat(row, 1100) + "c,end\n")
	if !strings.HasPrefix(got, "!2 b:y") || !strings.HasSuffix(got, "c:end") {
		t.Errorf("got %.40q", got)
	}
}

func TestPostLayout(t *testing.T) {
	for file, want := range map[string]string{
		"Posts\nUser,Text,likes\na,hi,1\n":             `comma-separated; reading "User" as author, "Text" as body; ignoring "likes"; skipping the title "Posts"`,
		okJSON + `{"author":"a","body":"x","when":12}`: `JSON Lines; reading "author", "body"; ignoring "when"`,
	} {
		var got string
		for _, err := range readPosts(strings.NewReader(file), tabular.Options{Detected: func(l tabular.Layout) { got = l.String() }}) {
			if err != nil {
				t.Error(err)
			}
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTimes(t *testing.T) {
	for want, spellings := range map[string][]string{
		"2024-03-15T14:30:00Z": {
			"2024-03-15T14:30:00Z", "2024-03-15t15:30:00+0100", "2024-03-15 14:30", "2024-03-15 09:30:00-05",
			"2024/3/15 2:30 pm", "15.03.2024 14:30:00", "3/15/2024, 2:30:00\u202fPM", "2024-03-15 14:30:00 UTC",
			"Fri, 15 Mar 2024 14:30:00 GMT", "Fri Mar 15 14:30:00 +0000 2024", "March 15th, 2024 at 14:30",
			"2024-03-15 15:30:00 +0100 CET", "1710513000", "1710513000000", "1710513000000000", "20240315143000",
		},
		"2024-03-15T14:30:00.25Z": {"2024-03-15 14:30:00.25", "2024-03-15T14:30:00,250", "1710513000.25", "1710513000250"},
		"2024-03-03T00:00:00Z":    {"2024-03-03", "03/03/2024", "3-Mar-2024", "20240303"},
		"2000-01-01T00:00:00Z":    {"946684800", "946684800000"},
		"day or the month first":  {"01/02/2024", "1.2.2024 10:00"},
		"not clearly Unix":        {"45366", "45366.6", "2024", "202403151430"},
		"write it like 2024-03":   {"15/03/24", "2024-02-30", "2024-03-15 14:30 CST", "2024-03-15 25:00", "yesterday"},
	} {
		for _, spelling := range spellings {
			got, messages := transcript(readPosts(strings.NewReader("author\tbody\tcreated_at\na\thi\t"+spelling), tabular.Options{}),
				func(p store.Row) string { return p.CreatedAt.Format(time.RFC3339Nano) })
			refused := got == "!2" && !strings.HasSuffix(want, "Z") && strings.Contains(messages, want) && strings.Contains(messages, spelling)
			if got != want && !refused {
				t.Errorf("%s gave %s %s, want %s", spelling, got, messages, want)
			}
		}
	}
}

func FuzzPosts(f *testing.F) {
	for _, tt := range postFiles {
		f.Add(tt.file)
	}
	f.Add("author,body,created_at\na,b,15 Mar 2024 2:30 pm +01\na,b,1710513000.25\n")
	f.Fuzz(func(t *testing.T, file string) {
		last := 0
		for p, err := range readPosts(strings.NewReader(file), tabular.Options{}) {
			if err != nil {
				continue
			}
			if !isID(p.Author) && !p.Deleted || !utf8.ValidString(p.Body) || (p.Data != nil && !json.Valid(p.Data)) || p.Line <= last {
				t.Fatalf("got %#v after line %d", p, last)
			}
			last = p.Line
		}
	})
}

func FuzzWrittenPostsReadBack(f *testing.F) {
	f.Add("#a", "\"one\"\r\n\n,,\r\ufeff{two} ")
	f.Fuzz(func(t *testing.T, author, body string) {
		if !isID(author) || body == "" || len(body) > store.MaxContentBytes || !utf8.ValidString(body) || strings.Contains(body, "\x00") {
			return
		}
		object, err := json.Marshal(map[string]string{"author": author, "body": body})
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range []string{string(object), "author,body\n" + csvRow(author, body)} {
			if got, messages := transcribePosts(file); got != author+":"+body {
				t.Fatalf("%q gave %q: %s", file, got, messages)
			}
		}
	})
}
