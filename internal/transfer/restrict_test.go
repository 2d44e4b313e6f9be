package transfer

import (
	"strings"
	"testing"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/transfer/tabular"
)

type fileCase struct{ file, want, message string }

func checkFiles(t *testing.T, read func(file string) (got, messages string), cases []fileCase) {
	t.Helper()
	for _, tt := range cases {
		if got, messages := read(tt.file); got != tt.want || !strings.Contains(messages, tt.message) {
			t.Errorf("%s\ngot %q, want %q with a message about %q:\n%s", tt.file, got, tt.want, tt.message, messages)
		}
	}
}

func transcribeEdges(rel graph.Relation, opts EdgeOptions) func(string) (got, messages string) {
	return func(file string) (got, messages string) {
		return transcript(edgeFile{opts, rel}.edges(strings.NewReader(file)), func(e graph.Edge) string { return e.From + ">" + e.To })
	}
}

func TestRestrictedPostsAreNeverLoaded(t *testing.T) {
	const drop = "--map NAME=-"
	checkFiles(t, transcribePosts, []fileCase{
		{"author,body,published_at\na,x,2024-01-01\nb,y,\n", "a:x -", ""},
		{"author,body,posted_at\na,x,2024-01-01\nb,y,\n", "a:x !", drop},
		{"author,body,created_at,published_at\na,x,2024-01-01,2999-01-01\n", "!", drop},
		{`{"author":"a","body":"x","published_at":"2024-01-01"}` + "\n" + okJSON, "a:x !", "only some rows"},
		{"author,body,only_followers,soft_deleted,discarded_at\na,x,f,f,\nb,y,t,f,\nc,y,f,t,\nd,y,f,f,2024-01-01\n", "a:x - - -", ""},
		{"author,body,is_dm\na,x,true\n", "!", drop},
		{"author,body,isSecret\na,x,1\n", "!", drop},
		{"author,body,scheduled_at\na,x,2031-01-01\n", "!", drop},
		{"author,body,comment_approved\na,x,0\n", "!", drop},
		{"author,body,not_private\na,x,false\n", "!", drop},
		{"author,body,archetype\na,x,regular\nb,y,private_message\n", "a:x !", drop},
		{"author,body,what\na,x,Direct Message\n", "!", drop},
		{`{"author":"a","body":"x","settings":{"visibility":"direct"}}`, "!", `"settings" at "/visibility" holds "direct"`},
		{`{"author":"a","body":"x","rules":[{"n":1},{"is_dm":true}]}`, "!", "/1/is_dm"},
		{"author\tbody\tsettings\na\tx\t{\"public\":false}\n", "!", drop},
		{`{"author":"a","body":"x","visible_user_ids":["cy"]}`, "!", drop},
		{"author,body,geheim\na,x,false\nb,y,true\n", "a:x !", "only some rows"},
		{"author,body,yanked_at\na,x,2024-01-01\nb,y,\n", "a:x !", "only some rows"},
	})
	checkFiles(t, transcribeEdges(graph.Follows, EdgeOptions{}), []fileCase{
		{"from,to,awaiting_approval,request_accepted\na,b,f,t\nc,d,t,t\ne,f,f,f\n", "a>b - -", ""},
		{"user_id,target_id,target_type\n1,2,User\n1,3,Tag\n", "1>2 !", drop},
		{"from,to,is_request\na,b,true\n", "!", drop},
		{"from,to,blocking\na,b,true\n", "!", drop},
		{"from,to,weight\na,b,2\nc,d,-1\n", "a>b !", drop},
	})
	checkFiles(t, transcribeEdges(graph.Blocks, EdgeOptions{}), []fileCase{{"from,to,blocking\na,b,true\nc,d,false\n", "a>b !", drop}})
}

func TestADraftIsKnownByTheNameInAFlag(t *testing.T) {
	rows := readPosts(strings.NewReader("a,x,2024-01-01\nb,y,\n"), columns("author,body,published_at").Options)
	if got, messages := transcript(rows, func(p store.Row) string { return p.Body }); got != "x -" {
		t.Errorf("got %q: %s", got, messages)
	}
}

func TestHarmlessColumnsAreIgnored(t *testing.T) {
	checkFiles(t, transcribePosts, []fileCase{
		{"author,body,updated_at,sensitive,language,like_count,likes\na,x,,true,no,0,1\nb,y,2024-01-01,false,en,1,0\n", "a:x b:y", ""},
		{"author,body,is_dm,scheduled_at,mod_approved,spam_count,comments_enabled\na,x,false,,true,3,false\n", "a:x", ""},
		{"author,body,title,handle,request_id\na,x,My private life,secret_squirrel,r1\n", "a:x", ""},
		{`{"author":"a","body":"x","settings":{"visibility":"public","ids":[]},"poll":{"expired":true},"tags":["friends"],"visible_user_ids":[]}`, "a:x", ""},
		{"author,body,created_at\na,x,2024-01-01\nb,y,\n", "a:x b:y", ""},
	})
	const mastodon = "Account address,Show boosts,Notify on new posts,Hide notifications\na,true,false,true\nb,false,true,false\n"
	checkFiles(t, transcribeEdges(graph.Follows, EdgeOptions{Follower: "me"}), []fileCase{{mastodon, "me>a me>b", ""}})
	checkFiles(t, transcribeEdges(graph.Blocks, EdgeOptions{}), []fileCase{{"from,to,blocked_at\na,b,2024-01-01\nc,d,\n", "a>b c>d", ""}})
	dropped := EdgeOptions{Options: tabular.Options{Map: map[string]string{"weight": "-", "odd": "-"}}}
	checkFiles(t, transcribeEdges(graph.Follows, dropped), []fileCase{{"from,to,weight,odd\na,b,-1,true\nc,d,1,false\n", "a>b c>d", ""}})
}

func TestAFirstRowIsNotGuessedAt(t *testing.T) {
	const rows = "\nana,bo\ncy,bo\n"
	var cases []fileCase
	for _, header := range []string{
		"watched,watcher", "mentor,mentee", "to_x,from_x", "x1,x2", "idol,admirer",
		"user_id,user_following_id", "following_user_id,user_id", "user_id,source_id",
	} {
		cases = append(cases, fileCase{header + rows, "!", "--columns"})
	}
	checkFiles(t, transcribeEdges(graph.Follows, EdgeOptions{}), append(cases, []fileCase{
		{"peter,roger" + rows, "peter>roger ana>bo cy>bo", ""},
		{"u1,u2\nu3,u4\n", "u1>u2 u3>u4", ""},
		{"follower_id,following_user_id" + rows, "ana>bo cy>bo", ""},
	}...))
	named := columns("author,follower")
	checkFiles(t, transcribeEdges(graph.Follows, named), []fileCase{
		{"user_id,user_following_id" + rows, "bo>ana bo>cy", ""},
		{"watched,watcher" + rows, "!", "--header"},
	})
	named.Header = new(true)
	checkFiles(t, transcribeEdges(graph.Follows, named), []fileCase{{"watched,watcher" + rows, "bo>ana bo>cy", ""}})
}
