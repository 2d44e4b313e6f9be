//go:build linux

package chaos

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

const (
	readers = 24
	// The first so many readers never change their edges, so their timelines and sync cursors last.
	steadyReaders = 16
	authors       = 30
	writers       = 4
	// Each client rests about this long between requests.
	pace = 150 * time.Millisecond
)

func reader(n int) string { return fmt.Sprint("reader", n) }
func author(n int) string { return fmt.Sprint("author", n) }

// load is the clients. It records every write in its history, and holds every read to that.
type load struct {
	*fleet
	history *history
	writers []*writer
	pollers []*poller
	turn    sync.RWMutex // each client holds it for reading while it takes a step

	compared, announced atomic.Int64 // reads that were judged, and posts that updates brought

	mu   sync.Mutex
	seen experience
}

// experience is what clients saw.
type experience struct {
	requests, refused, broken int // refused with a 503 or 429; broken by the connection
	slowest                   time.Duration
}

// newLoad makes the graph and warms every timeline. Authors range from a few followers to all.
func newLoad(f *fleet, seed uint64) *load {
	l := &load{fleet: f, history: newHistory()}
	random := rand.New(rand.NewPCG(seed, 0))
	var rows []string
	var writes []*span
	for a := range authors {
		for _, r := range random.Perm(readers)[:min(readers, 3+a*a/36)] {
			write, _ := l.history.flip(edge{follows, reader(r), author(a)})
			rows, writes = append(rows, fmt.Sprintf(`{"follower":%q,"author":%q}`, reader(r), author(a))), append(writes, write)
		}
	}
	l.history.during(func() { l.insist(http.MethodPost, "/v1/follows", `{"follows":[`+strings.Join(rows, ",")+`]}`) }, writes...)
	for n := range writers {
		l.writers = append(l.writers, &writer{load: l, n: n, random: rand.New(rand.NewPCG(seed, uint64(n+1))), unsure: map[edge]bool{}})
	}
	for _, r := range []int{0, 1, 2, steadyReaders} {
		l.pollers = append(l.pollers, &poller{reader: reader(r), steady: r < steadyReaders})
	}
	l.awaitDelivery()
	l.warm()
	return l
}

// start runs the clients. Once stop returns, every write that was sent has been acknowledged.
func (l *load) start() (stop func()) {
	ctx, cancel := context.WithCancel(l.t.Context())
	var clients sync.WaitGroup
	run := func(rest time.Duration, step func()) {
		clients.Go(func() {
			for ctx.Err() == nil && !l.t.Failed() {
				l.turn.RLock()
				step()
				l.turn.RUnlock()
				select {
				case <-ctx.Done():
				case <-time.After(rest/2 + rand.N(rest)):
				}
			}
		})
	}
	for _, w := range l.writers {
		run(pace, w.write)
		run(pace, func() { l.read(reader(rand.IntN(readers))) })
	}
	for _, p := range l.pollers {
		run(2*pace, func() { l.poll(p) })
	}
	l.t.Cleanup(clients.Wait)
	return func() { cancel(); clients.Wait() }
}

// alone runs do while the clients are held back, with none of their requests in flight.
func (l *load) alone(do func()) {
	l.turn.Lock()
	defer l.turn.Unlock()
	do()
}

// try sends a request to any API.
func (l *load) try(method, path, body string) answer {
	apis := l.named("api")
	a := send(method, apis[rand.IntN(len(apis))].api, path, body)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seen.requests++
	l.seen.slowest = max(l.seen.slowest, a.end.Sub(a.start))
	switch {
	case a.status == 0:
		l.seen.broken++
	case a.status == http.StatusServiceUnavailable && a.retryAfter != "" && !strings.Contains(a.body, private):
		l.seen.refused++
	case a.status == http.StatusTooManyRequests && a.retryAfter != "" && method == http.MethodGet:
		l.seen.refused++ // while Postgres is stalled, a few reads of one feed fill its reader's share
	case !a.ok():
		l.t.Errorf("%s %s: %v", method, path, a)
	}
	return a
}

// insist repeats a request until it is acknowledged, and reports whether that took a retry.
func (l *load) insist(method, path, body string) (a answer, retried bool) {
	for deadline := time.Now().Add(time.Minute); !l.t.Failed(); time.Sleep(pace) {
		if a = l.try(method, path, body); a.ok() {
			break
		}
		if retried = true; time.Now().After(deadline) {
			l.t.Errorf("%s %s was never acknowledged: %v", method, path, a)
		}
	}
	return a, retried
}

// read judges a reader's first page, and sometimes the next.
func (l *load) read(name string) {
	if fault := l.walk(name, 20, 1+rand.IntN(4)/3, func(path string) answer { return l.try(http.MethodGet, path, "") }); fault != "" {
		l.t.Error(fault)
	}
}

// walk says what is wrong with the first few pages of a feed, or is "". It ends at a failed request.
func (l *load) walk(name string, limit, pages int, get func(path string) answer) (fault string) {
	cursor, below := "", aboveAll
	for range pages {
		var page rig.Page
		a := get(fmt.Sprintf("%s/home?limit=%d&cursor=%s", rig.User(name), limit, cursor))
		if !a.into(&page) {
			if a.ok() {
				return fmt.Sprintf("%s got no page: %v", name, a)
			}
			return ""
		}
		l.compared.Add(1)
		if fault = l.history.judgePage(name, page, limit, below, a.span); fault != "" || page.Next == "" {
			return fault
		}
		cursor, below = page.Next, floorOf(page)
	}
	return ""
}

// check ends the test unless every feed is right, in its first page or as a whole.
func (l *load) check(whole bool) {
	l.t.Helper()
	const limit = 200 // more than a reader gets during one fault
	pages := 1
	if whole {
		pages = math.MaxInt
	}
	for r := range readers {
		fault := l.walk(reader(r), limit, pages, func(path string) answer {
			a, _ := l.insist(http.MethodGet, path, "")
			return a
		})
		if fault != "" {
			l.t.Error(fault)
		}
	}
	if l.t.Failed() {
		l.t.FailNow()
	}
}

// warm checks every feed until all come from timelines, which are built after the read that misses them.
func (l *load) warm() {
	l.t.Helper()
	testenv.Eventually(l.t, "every reader has a timeline", func() bool {
		hits := l.count("api", timelineHits)
		l.check(false)
		return hits() >= readers
	})
}

// flip adds the edge or, if it is there, removes it. It reports whether that took a retry.
func (l *load) flip(e edge) (retried bool) {
	method := http.MethodDelete
	write, adds := l.history.flip(e)
	if adds {
		method = http.MethodPut
	}
	l.history.during(func() { _, retried = l.insist(method, e.path(), "") }, write)
	return retried
}

// addAuthor has the last reader follow a new author. Such a follow starts out pushed.
func (l *load) addAuthor() string {
	e := edge{follows, reader(readers - 1), fmt.Sprint("newcomer", rand.Int64())}
	l.flip(e)
	return e.author
}

func newPost(author string) *post {
	return &post{author: author, body: fmt.Sprint(private, "-", rand.Int64())}
}

// externalID makes retries harmless.
func (p *post) externalID() string { return strings.TrimPrefix(p.body, private+"-") }

func (l *load) publish(author string) *post {
	p := newPost(author)
	l.history.create([]*post{p}, func() []store.Document {
		return []store.Document{l.document(http.MethodPost, "/v1/posts", fmt.Sprintf(`{"author":%q,"external_id":%q,"body":%q}`, author, p.externalID(), p.body))}
	})
	return p
}

// importPost loads a post from a file, dated so long ago.
func (l *load) importPost(author string, age time.Duration) {
	p := newPost(author)
	p.imported = true
	row := fmt.Sprintf(`{"author":%q,"external_id":%q,"body":%q,"created_at":%q}`, author, p.externalID(), p.body, time.Now().Add(-age).Format(time.RFC3339Nano))
	l.history.create([]*post{p}, func() []store.Document {
		l.fanline(row, "import", "posts", "-")
		return []store.Document{l.document(http.MethodGet, rig.User(author)+"/posts/"+p.externalID(), "")}
	})
}

// document insists on a request that answers with a post.
func (l *load) document(method, path, body string) (document store.Document) {
	if a, _ := l.insist(method, path, body); !a.into(&document) && !l.t.Failed() {
		l.t.Errorf("%s %s: %v", method, path, a)
	}
	return document
}
