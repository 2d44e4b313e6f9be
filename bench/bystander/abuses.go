package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/bench/internal/must"
	"github.com/fanline/fanline/internal/platform/wake"
)

// abuse is one way to overdo it. Any step may be nil.
type abuse struct {
	name, summary string
	load          func(*trial)                  // before the services start
	prepare       func(*trial)                  // after the bystander was measured alone
	run           func(context.Context, *trial) // while it is measured again; ends with the context
}

var abuses = []abuse{
	{"declared-bodies", "one token opens 4 streams that declare a 16 MiB body and send none", loadAbuser, nil, declareBodies},
	{"stalled-uploads", "4 batches of 16 MiB stall before their last byte", nil, nil, stallUploads},
	{"many-streams", "one token opens 10,000 streams", loadAbuser, warmAbuser, openManyStreams},
	{"wide-streams", "one token with 50,000 followees has opened 500 streams, and its user mutes someone", loadWideAbuser, openWideStreams, muteSomeone},
	{"unread-pages", "one token asks for 100 pages of 200 × 64 KiB posts and reads none", loadHugePosts, warmAbuser, leavePagesUnread},
	{"strong-reads", "one token with 50,000 followees loops consistency=strong, 32 at once", loadWideAbuser, warmAbuser, loopStrongReads},
	{"batches", "5 loops post batches of 1,000 × 16 KB", nil, nil, loopBatches},
	{"viral-post", "a post in the bystander's feeds has 20,000 reposts", nil, goViral, nil},
	{"old-snapshot", "a snapshot stays open for 120,000 posts, and 100 a second follow", loadBusyAuthors, holdSnapshot, postSteadily},
	{"read-only", "Postgres is read-only when the readers' activity is due to be recorded; posts must fail", nil, makeReadOnly, nil},
	{"many-processes", "12 more APIs each take a burst of writes and fall idle", nil, startMoreAPIs, burstOnEachAPI},
}

const (
	abuser       = "abuser"
	largestBatch = 16 << 20
	batchRoute   = "POST /v1/posts/batch"
	// afterRefusal is all the manners that the abuser has. It ignores Retry-After.
	afterRefusal = 50 * time.Millisecond
)

// hammer makes up to most attempts, width at once, until ctx ends.
func hammer(ctx context.Context, width int, most int64, attempt func() (ok bool)) {
	var (
		made  atomic.Int64
		loops sync.WaitGroup
	)
	for range width {
		loops.Go(func() {
			for ctx.Err() == nil && made.Add(1) <= most {
				if !attempt() {
					wake.Sleep(ctx, afterRefusal, nil)
				}
			}
		})
	}
	loops.Wait()
}

// keepOpen holds width requests open, and makes another for each that is refused or ended.
func keepOpen(ctx context.Context, t *trial, width int, credential, line string, body upload) {
	hammer(ctx, width, 2000, func() bool {
		if conn := t.abuser.hold(ctx, credential, line, body); conn != nil {
			_, _ = io.Copy(io.Discard, conn) // until either side closes it
		}
		return false
	})
}

func batch(size int, post func(i int) string) string {
	posts := make([]string, size)
	for i := range posts {
		posts[i] = post(i)
	}
	return `{"posts":[` + strings.Join(posts, ",") + `]}`
}

// noise is text that Postgres cannot compress.
func noise(length int) string {
	var text strings.Builder
	for text.Len() < length {
		text.WriteString(rand.Text())
	}
	return text.String()[:length]
}

func stranger(n int) string { return fmt.Sprint("stranger", n) }

// followStrangers has the abuser follow authors whom the bystander's readers do not.
func followStrangers(t *trial, count int) {
	t.importFollows(count, func(i int) (string, string) { return abuser, stranger(i) })
}

func loadAbuser(t *trial) { followStrangers(t, 1) }
func warmAbuser(t *trial) { t.warm(abuser) }

func loadWideAbuser(t *trial) {
	const followees = 50_000
	followStrangers(t, followees)
	t.importPosts(followees, func(i int) (string, string) { return stranger(i), ordinaryBody })
}

func declareBodies(ctx context.Context, t *trial) {
	keepOpen(ctx, t, 4, t.token(abuser), home(abuser)+"/stream", upload{declared: largestBatch})
}

func stallUploads(ctx context.Context, t *trial) {
	const opening = `{"posts":[`
	sent := opening + strings.Repeat(" ", largestBatch-len(opening)-1)
	keepOpen(ctx, t, 4, t.Key, batchRoute, upload{largestBatch, []byte(sent)})
}

// openStreams asks for each stream once, and reads those that it gets until ctx ends.
func openStreams(ctx context.Context, t *trial, count int64) {
	token := t.token(abuser)
	hammer(ctx, 32, count, func() bool {
		conn := t.abuser.hold(ctx, token, home(abuser)+"/stream", withoutBody)
		if conn != nil {
			go io.Copy(io.Discard, conn) //nolint:errcheck // it ends by being closed
		}
		return conn != nil
	})
}

func openManyStreams(ctx context.Context, t *trial) { openStreams(ctx, t, 10_000) }

func openWideStreams(t *trial) {
	t.warm(abuser)
	openStreams(t.ctx, t, 500)
}

// muteSomeone changes the abuser's feed, so that all their streams start afresh at once.
func muteSomeone(ctx context.Context, t *trial) {
	t.abuser.send(ctx, t.Key, "PUT /v1/users/"+abuser+"/mutes/"+stranger(0), "")
}

func loadHugePosts(t *trial) {
	followStrangers(t, 1)
	t.importPosts(200, func(int) (string, string) { return stranger(0), noise(64 << 10) })
}

func leavePagesUnread(ctx context.Context, t *trial) {
	token := t.token(abuser)
	hammer(ctx, 100, 20_000, func() bool {
		if t.abuser.hold(ctx, token, home(abuser)+"?limit=200", withoutBody) != nil {
			<-ctx.Done()
		}
		return false
	})
}

func loopStrongReads(ctx context.Context, t *trial) {
	token := t.token(abuser)
	hammer(ctx, 32, 100_000, func() bool { return t.abuser.send(ctx, token, home(abuser)+"?consistency=strong", "") })
}

func loopBatches(ctx context.Context, t *trial) {
	body := noise(16_000)
	posts := batch(1000, func(int) string { return post(abuser, body) })
	var stored atomic.Int64
	hammer(ctx, 5, 2000, func() bool {
		const mostStored = 200 // 3 GB
		if stored.Load() >= mostStored || !t.abuser.send(ctx, t.Key, batchRoute, posts) {
			return false
		}
		stored.Add(1)
		return true
	})
}

// goViral ends with reposts by the bystander's authors, about five to a feed.
func goViral(t *trial) {
	const reposts, familiar = 20_000, 20
	original := t.Post("star")
	for start := 0; start < reposts; start += 1000 {
		t.Call(batchRoute, batch(1000, func(i int) string {
			by := stranger(start + i)
			if left := reposts - start - i; left <= familiar {
				by = author(left)
			}
			return fmt.Sprintf(`{"author":%q,"repost_of":%q}`, by, original)
		}))
	}
	t.Drain()
}

const busyAuthors = 1000

func loadBusyAuthors(t *trial) { followStrangers(t, busyAuthors) }

// holdSnapshot does as pg_dump does, so that Postgres cannot remove the rows of finished deliveries.
func holdSnapshot(t *trial) {
	t.warm(abuser) // a post makes a job only if its author has an active follower
	dump := must.Get(pgx.Connect(t.ctx, t.Postgres.URL()))
	context.AfterFunc(t.ctx, func() { _ = dump.Close(t.ctx) })
	must.Get(dump.Exec(t.ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1"))
	posts := batch(busyAuthors, func(i int) string { return post(stranger(i), "hello") })
	for range 120 {
		t.Call(batchRoute, posts)
		t.Drain() // or an author's posts would share a job
	}
}

func postSteadily(ctx context.Context, t *trial) {
	var sent atomic.Int64
	openLoop(ctx, 100, 10*time.Minute, func(ctx context.Context) bool {
		return t.abuser.send(ctx, t.Key, "POST /v1/posts", post(stranger(int(sent.Add(1)%busyAuthors)), "hello"))
	})
}

func makeReadOnly(t *trial) {
	t.Drain()
	t.sql("UPDATE users SET last_active = last_active - interval '2 hours' WHERE active",
		"ALTER SYSTEM SET default_transaction_read_only = on", "SELECT pg_reload_conf()")
}

func startMoreAPIs(t *trial) {
	for range 12 {
		t.extras = append(t.extras, t.Start("api"))
	}
}

func burstOnEachAPI(ctx context.Context, t *trial) {
	var sent atomic.Int64
	for _, api := range t.extras {
		c := newClient(api)
		c.answers = t.abuser.answers
		hammer(ctx, 40, 80, func() bool {
			n := int(sent.Add(1))
			return c.send(ctx, t.Key, "PUT /v1/users/"+stranger(n)+"/following/"+stranger(-n), "")
		})
		wake.Sleep(ctx, 200*time.Millisecond, nil)
	}
}
