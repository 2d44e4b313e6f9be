package httpapi_test

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// bystand does what an ordinary user does, and fails the test at any error.
func bystand(t *testing.T, p *rig.Process) {
	t.Helper()
	p.Follow("bystander", "friend")
	stream := begin(t, p, "GET /v1/users/bystander/home/stream", rig.Key)
	defer stream.Close()
	events := stream.head()
	if events.status != 200 {
		t.Fatalf("the bystander's stream got %d", events.status)
	}
	id := p.Post("friend", "news")
	events.readUntil(t, id)
	rig.Expect(t, p.Page("/v1/users/bystander/home?consistency=strong&limit=1").Bodies(), rig.List("news"))
}

// heapGrowth returns a way to measure the live heap's growth, in MiB. The API runs in the test's
// process, so tests that use it are not parallel.
func heapGrowth() func() int {
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // empties the pools of buffers
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc >> 20)
	}
	before := live()
	return func() int { return live() - before }
}

func atMost(t *testing.T, what string, got, most int) {
	t.Helper()
	t.Logf("%s: %d", what, got)
	if got > most {
		t.Errorf("%s: %d, want at most %d", what, got, most)
	}
}

// lock holds a lock in Postgres until the returned function is called.
func lock(t *testing.T, p *rig.Process, statement string) (unlock func()) {
	t.Helper()
	cfg := p.DB.Config()
	cfg.ConnConfig.RuntimeParams["application_name"] = "the app"
	conn, err := pgx.ConnectConfig(t.Context(), cfg.ConnConfig)
	rig.Must(t, err)
	unlock = sync.OnceFunc(func() { rig.Must(t, conn.Close(context.Background())) })
	t.Cleanup(unlock)
	var schema string
	rig.Must(t, p.DB.QueryRow(t.Context(), "SELECT current_schema()").Scan(&schema))
	_, err = conn.Exec(t.Context(), "SET search_path = "+schema+"; BEGIN; "+statement)
	rig.Must(t, err)
	return unlock
}

// statusesOf yields the calls' statuses in the order that they are answered.
func statusesOf(calls []rawCall) <-chan int {
	statuses := make(chan int, len(calls))
	for _, c := range calls {
		go func() { statuses <- c.head().status }()
	}
	return statuses
}

// servedOrTooMany checks all but the first of statusesOf, which the test has taken.
func servedOrTooMany(t *testing.T, statuses <-chan int) {
	t.Helper()
	for range cap(statuses) - 1 {
		if status := <-statuses; status >= 300 && status != 429 {
			t.Errorf("the one who overdid it got %d", status)
		}
	}
}

func TestDeclaredBodiesReserveNothing(t *testing.T) {
	t.Parallel()
	p := rig.New(t, withTokens).Start(rig.API)
	streams := beginMany(t, p, 4, "GET /v1/users/hog/home/stream", signed(t, "hog", nil), "Content-Length: 16777216")
	rig.Expect(t, countStatuses(streams), map[int]int{422: 4})
	bystand(t, p)
}

func TestStalledUploadsHoldUpNoOtherWrite(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	for _, upload := range beginMany(t, p, 8, "POST /v1/posts/batch", rig.Key, "Content-Length: 16777216", "Expect: 100-continue") {
		if status := upload.head().status; status != 100 { // the API has begun to read
			t.Fatalf("an upload got %d", status)
		}
		upload.send(strings.Repeat(" ", 1<<20))
	}
	bystand(t, p)
	postLarge(t, p, "friend", 1)
	p.Do("POST", "/v1/posts/batch", batchOf(t, 100, 16_000))
}

func TestUploadsThatOutgrowThePoolTogetherAllFinish(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	batch := batchOf(t, 1, 1)
	const padding = 15 << 20
	uploads := beginMany(t, p, 6, "POST /v1/posts/batch", rig.Key, fmt.Sprint("Content-Length: ", padding+len(batch)))
	third := strings.Repeat(" ", padding/3)
	for _, upload := range append(uploads, uploads...) { // together nearly all of the route's share
		upload.send(third)
	}
	var senders sync.WaitGroup
	defer senders.Wait()
	for _, upload := range uploads {
		senders.Go(func() { _, _ = io.WriteString(upload, third+batch) }) // the status tells of a failure
	}
	rig.Expect(t, countStatuses(uploads), map[int]int{201: 6})
}

func TestOneUserCannotTakeEveryStream(t *testing.T) {
	t.Parallel()
	p := rig.New(t, withTokens, func(c *config.Config) { c.MaxStreams = 100 }).Start(rig.API)
	const request = "GET /v1/users/hog/home/stream"
	token := signed(t, "hog", nil)
	streams := beginMany(t, p, 100, request, token, "Accept: text/event-stream")
	rig.Expect(t, countStatuses(streams), map[int]int{200: 32, 429: 68})
	bystand(t, p)
	rig.Expect(t, begin(t, p, request, rig.Key).head().status, 200)

	hangUp(streams)
	testenv.Eventually(t, "closed streams make room", func() bool { return begin(t, p, request, token).head().status == 200 })
}

func TestAUsersStreamsShareTheirFollowees(t *testing.T) {
	testenv.Slow(t)
	p := rig.New(t).Start(rig.API)
	followMany(t, p, "wide", 20_000)
	p.Post("author 1", "first")
	testenv.Eventually(t, "the reader is active", func() bool {
		p.Page("/v1/users/wide/home")
		return strings.Contains(p.Do("GET", "/v1/users/wide", ""), `"active":true`)
	})
	grown := heapGrowth()
	var streams []head
	for range 30 {
		streams = append(streams, begin(t, p, "GET /v1/users/wide/home/stream", rig.Key).head())
	}
	p.Do("PUT", "/v1/users/wide/mutes/author 2", "")
	p.Post("author 2", "muted")
	p.Post("author 1", "after the mute")
	for _, stream := range streams {
		events := stream.readUntil(t, "after the mute")
		rig.Expect(t, []bool{strings.Contains(events, "event: reset"), strings.Contains(events, "muted")}, []bool{true, false})
	}
	atMost(t, "MiB for 30 streams", grown(), 10)
	bystand(t, p)
}

func TestUnreadAnswersPinLittleMemory(t *testing.T) {
	testenv.Slow(t)
	// The cache holds a few posts, so every answer has copies of its own.
	p := rig.New(t, withTokens, func(c *config.Config) { c.CacheMB = 1 }).Start(rig.API)
	p.Follow("hog", "ana")
	since := p.Page("/v1/users/hog/home").Sync
	posts := postLarge(t, p, "ana", 210)
	token := signed(t, "hog", nil)
	for _, c := range []struct {
		name, path, credential string
		refused                bool
	}{
		{"pages", "/v1/users/hog/home?consistency=strong&limit=200", token, true},
		{"updates", "/v1/users/hog/home/updates?limit=200&since=" + since, token, true},
		{"streams", "/v1/users/hog/home/stream?since=" + since, token, false},
		{"lists", "/v1/users/ana/posts?limit=200&viewer=hog", rig.Key, true},
		{"ids", "/v1/posts?ids=" + strings.Join(posts, ","), rig.Key, true},
		{"exports", "/v1/users/ana/export", rig.Key, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			grown := heapGrowth()
			var calls []rawCall
			statuses := map[int]int{}
			for len(calls) < 8 && statuses[429] == 0 { // one by one, so that no two share a load
				calls = append(calls, begin(t, p, "GET "+c.path, c.credential))
				statuses[calls[len(calls)-1].head().status]++
			}
			atMost(t, "MiB pinned", grown(), 40)
			if (statuses[429] > 0) != c.refused || statuses[200]+statuses[429] != len(calls) {
				t.Errorf("statuses: %v", statuses)
			}
			bystand(t, p)
			hangUp(calls)

			// The user's share comes back, and a client that reads gets every post.
			answer := begin(t, p, "GET "+c.path, c.credential).head()
			rig.Expect(t, answer.status, 200)
			_, err := io.CopyN(io.Discard, answer.body, 200*store.MaxContentBytes)
			rig.Must(t, err)
		})
	}
}

func TestLargeAnswersAreWholeJSON(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	p.Follow("bo", "cy")
	var reposts []string
	for _, original := range postLarge(t, p, "ana", 20) {
		reposts = append(reposts, p.Post("cy", "", "repost_of", original))
	}
	type page struct {
		Items []struct {
			Original store.Document `json:"original"`
		} `json:"items"`
	}
	for path, want := range map[string]int{
		"/v1/users/bo/home?consistency=strong":                                                       20,
		"/v1/posts?ids=" + strings.Join(reposts, ",") + strings.Repeat(",1", 300) + "," + reposts[0]: 21,
	} {
		items := rig.Into[page](p, "GET", path, "").Items
		rig.Expect(t, len(items), want)
		for _, item := range items {
			rig.Expect(t, len(item.Original.Body), store.MaxContentBytes)
		}
	}
}

func TestOneUserCannotFillTheGate(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	p := rig.New(t, withTokens).Start(rig.API)
	p.Follow("hog", "friend")
	p.Follow("bystander", "friend")
	p.Post("friend", "news")
	p.Home("bystander")

	// With this lock, a read of anyone's edges stays in the gate. An author's list passes it without one.
	unlock := lock(t, p, "LOCK mutes")
	reads := beginMany(t, p, 32, "GET /v1/users/hog/home?consistency=strong&touch=false", signed(t, "hog", nil))
	statuses := statusesOf(reads)
	rig.Expect(t, <-statuses, 429)
	p.Post("stranger", "not cached")
	rig.Expect(t, p.Page("/v1/users/stranger/posts").Bodies(), rig.List("not cached"))
	unlock()
	servedOrTooMany(t, statuses)
}

func TestOneUserCannotTakeEveryRequestOrConnection(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	p.Follow("hog", "friend")
	unlock := lock(t, p, "SELECT FROM users WHERE name = 'hog' FOR NO KEY UPDATE")
	writes := beginMany(t, p, 600, "PUT /v1/users/hog/mutes/other", rig.Key)
	statuses := statusesOf(writes)
	rig.Expect(t, <-statuses, 429)
	bystand(t, p)
	unlock()
	servedOrTooMany(t, statuses)
}

func TestBatchesAndOneAuthorsPostsCannotTakeEveryRequest(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for request, body := range map[string]string{
		"POST /v1/follows": `{"follows":[{"follower":"new","author":"friend"}]}`,
		"POST /v1/posts":   `{"author":"new","body":"x"}`,
	} {
		p := rig.New(t).Start(rig.API)
		p.Follow("bystander", "friend")
		p.Post("friend", "news")
		unlock := lock(t, p, "INSERT INTO users (name) VALUES ('new')") // whoever else creates them waits
		writes := beginMany(t, p, 600, request, rig.Key, fmt.Sprint("Content-Length: ", len(body)))
		for _, write := range writes {
			write.send(body)
		}
		statuses := statusesOf(writes)
		rig.Expect(t, <-statuses, 429)
		rig.Expect(t, p.Home("bystander"), rig.List("news"))
		unlock()
		servedOrTooMany(t, statuses)
	}
}

func TestABurstByOneUserMeetsNoLimit(t *testing.T) {
	t.Parallel()
	p := rig.New(t, withTokens).Start(rig.API)
	p.Follow("bo", "ana")
	p.Post("ana", "hello")
	for _, credential := range rig.List(rig.Key, signed(t, "bo", nil)) {
		rig.Expect(t, countStatuses(beginMany(t, p, 20, "GET /v1/users/bo/home/stream", credential)), map[int]int{200: 20})
		for _, path := range rig.List("home", "home?consistency=strong", "home/unread") {
			rig.Expect(t, countStatuses(beginMany(t, p, 64, "GET /v1/users/bo/"+path, credential)), map[int]int{200: 64})
		}
	}
}
