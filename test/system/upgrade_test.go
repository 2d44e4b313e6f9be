package system_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

var record = flag.String("record", "", "write this release's dump and answers under the given name, such as schema-4")

const keyed = `{"author":"ana","body":"zoë <b>","data":{"n":12345678901234567890},"external_id":"e1","score":2}`

// answers is everything that the sample's users can read, and what repeating their posts gives.
func answers(p *rig.Process) string {
	var all strings.Builder
	for _, user := range []string{"ana", "bo", "cy", "star", "team/42", "erased"} {
		for _, path := range []string{"/export", "/posts", "/home?touch=false&limit=2", "/home?touch=false", "/home/unread"} {
			fmt.Fprintln(&all, user, path, p.Call("GET", rig.User(user)+path, "").Body)
		}
	}
	for _, post := range []string{keyed, `{"author":"ana","body":"deleted","external_id":"e2"}`} {
		fmt.Fprintln(&all, post, p.Call("POST", "/v1/posts", post).Status)
	}
	return all.String()
}

var cursors = regexp.MustCompile(`(_cursor|marker)":"[^"]+"`)

// opaque hides what cursors hold, which may change. Unread counts show where the markers are.
func opaque(answers string) string { return cursors.ReplaceAllString(answers, `$1":"..."`) }

func TestMarkersAndSyncCursorsOfTheFirstReleaseKeepTheirPlace(t *testing.T) {
	t.Parallel()
	dump, err := os.ReadFile("testdata/schema-4.sql")
	rig.Must(t, err)
	p := rig.New(t, func(c *config.Config) { rig.Administer(t, c.PostgresURL, string(dump)) }).Start(rig.API)
	const home, held = "/v1/users/bo/home", "Av_PoILHi6aQM4DQoILHi6aQMwCY0dHa5PCJsFo" // the marker, as that release gave it out
	fromMarker := p.Page(home + "/updates?since=" + p.Page(home+"/marker").Sync)
	rig.Equal(t, "updates from the marker", fromMarker.Bodies(), rig.List("owed", "", "reply", "pulled", "edited", "zoë <b>"))
	rig.Equal(t, "unread", p.Do("GET", home+"/unread?since="+held, ""), p.Do("GET", home+"/unread", ""))
	rig.Equal(t, "updates from a client's own cursor reset it", p.Page(home+"/updates?since="+held).Reset, true)
}

func TestEveryReleasedDatabaseOpensWhole(t *testing.T) {
	if *record != "" {
		recordSample(t, filepath.Join("testdata", *record))
	}
	dumps, _ := filepath.Glob("testdata/*.sql")
	if len(dumps) == 0 {
		t.Fatal("no dumps")
	}
	for _, name := range dumps {
		t.Run(filepath.Base(name), func(t *testing.T) {
			dump, err := os.ReadFile(name)
			rig.Must(t, err)
			want, err := os.ReadFile(strings.TrimSuffix(name, ".sql") + ".txt")
			rig.Must(t, err)
			r := rig.New(t, func(c *config.Config) { // which is migrated next
				rig.Administer(t, c.PostgresURL, string(dump))
			})
			p := r.Start(rig.API | rig.Worker)
			p.Drain() // the dump owes a delivery
			if diff := cmp.Diff(opaque(string(want)), opaque(answers(p))); diff != "" {
				t.Errorf("(-then +now)\n%s", diff)
			}
			p.Manual().Warm("bo")
			p.Post("ana", "new")
			p.Drain()
			if got := p.Delivered("bo"); got[0] != "new" {
				t.Errorf("bo has %v, want the new post first", got)
			}
		})
	}
}

func recordSample(t *testing.T, name string) {
	r := rig.New(t, func(c *config.Config) { c.PullAbove, c.PushBelow = 2, 2 })
	p := r.Start(rig.All)
	p.Follow("bo", "ana", "cy", "star", "team/42", "erased")
	p.Follow("cy", "ana", "bo", "star")
	p.Follow("team/42", "star")
	p.Home("bo")
	p.Do("POST", "/v1/posts", keyed)
	p.Do("PUT", "/v1/users/bo/home/marker", `{"sync_cursor":"`+p.Page("/v1/users/bo/home").Sync+`"}`)
	p.Do("DELETE", "/v1/posts/"+p.Post("ana", "deleted", "external_id", "e2"), "")
	p.Do("PATCH", "/v1/posts/"+p.Post("cy", "draft"), `{"body":"edited"}`)
	p.Post("cy", "reply", "reply_to", p.Post("star", "pulled"))
	p.Post("cy", "", "repost_of", p.Post("stranger", "reposted"))
	p.Post("team/42", "acted", "actor", "ana", "created_at", "2020-02-02T02:02:02Z")
	p.Post("erased", "gone")
	p.Do("DELETE", "/v1/users/erased", "")
	p.Do("PUT", "/v1/users/cy/mutes/star", "")
	p.Do("PUT", "/v1/users/ana/blocks/stranger", "")
	testenv.Eventually(t, "star is pulled", func() bool { return strings.Contains(p.Do("GET", "/v1/users/star", ""), `"pull"`) })
	p.Stop()

	p = r.Start(rig.API)
	p.Post("ana", "owed")
	dump, err := exec.CommandContext(t.Context(), "pg_dump", "--no-owner", "--no-privileges", "--inserts", r.Config.PostgresURL).Output()
	rig.Must(t, err)
	noise := regexp.MustCompile(`(?m)^(--.*|\\.*|)\n`) // comments, psql's commands and empty lines
	rig.Must(t, os.WriteFile(name+".sql", noise.ReplaceAll(dump, nil), 0o644))
	r.Start(rig.Worker)
	p.Drain()
	rig.Must(t, os.WriteFile(name+".txt", []byte(answers(p)), 0o644))
}

func TestStoredChainsOfSelfRepliesGetTheirRule(t *testing.T) {
	t.Parallel()
	dump, err := os.ReadFile("testdata/schema-4.sql")
	rig.Must(t, err)
	p := rig.New(t, func(c *config.Config) {
		rig.Administer(t, c.PostgresURL, string(dump)+`
			SET search_path = public;
			INSERT INTO users (id, name) OVERRIDING SYSTEM VALUE VALUES (101, 'writer'), (102, 'asker');
			INSERT INTO posts (id, author, reply_to, reply_author, body, created_at) VALUES
				(1, 102, NULL, NULL, 'question', now()), (2, 101, 1, 102, 'answer 1', now()), (3, 101, 2, 101, 'answer 2', now()),
				(4, 101, 3, 101, 'answer 3', now()), (5, 101, NULL, NULL, 'thread 1', now()), (6, 101, 5, 101, 'thread 2', now())`)
	}).Start(rig.API)
	p.Follow("fan", "writer")
	if diff := cmp.Diff([]string{"thread 2", "thread 1"}, p.Home("fan")); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestAMigrationGivesWayToABackup(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	dump, err := os.ReadFile("testdata/schema-4.sql")
	rig.Must(t, err)
	url := testenv.Postgres(t)
	rig.Administer(t, url, string(dump))
	backup, err := pgx.Connect(t.Context(), url)
	rig.Must(t, err)
	defer backup.Close(t.Context())
	_, err = backup.Exec(t.Context(), "BEGIN; LOCK outbox IN ACCESS SHARE MODE")
	rig.Must(t, err)

	db, err := pg.Open(t.Context(), url, "")
	rig.Must(t, err)
	defer db.Close()
	db.OnTableHeld = func() {
		rig.Administer(t, url, "SET lock_timeout = '10s'", "SELECT FROM cache_state, outbox") // as every read does
		_, err := backup.Exec(t.Context(), "COMMIT")
		rig.Must(t, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	_, err = db.Migrate(ctx)
	rig.Must(t, err)
	rig.Must(t, db.CheckSchema(ctx))
}
