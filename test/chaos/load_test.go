//go:build linux

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/model"
	"github.com/fanline/fanline/internal/testkit/rig"
)

const (
	readers = 24
	// The first so many readers never change their follows, since that would rebuild their timelines.
	steadyReaders = 16
	authors       = 30
	writers       = 4
	// Each writer, and as many reading clients, rest this long between requests.
	pace = 150 * time.Millisecond
)

func reader(n int) string { return fmt.Sprint("reader", n) }
func author(n int) string { return fmt.Sprint("author", n) }

type edge struct{ reader, author string }

func (e edge) path() string { return rig.User(e.reader) + "/following/" + e.author }

// load is the clients. It keeps a model of every write that was acknowledged.
type load struct {
	*fleet
	writers [writers]*writer

	mu         sync.Mutex
	world      *model.World
	deleted    map[int64]time.Time // when each delete was acknowledged
	unfollowed map[edge]time.Time  // likewise, until a follow is sent
	seen       experience
}

// experience is what clients saw.
type experience struct {
	requests, refused, broken int // refused with a 503 or 429; broken by the connection
	slowest                   time.Duration
}

// newLoad makes the graph and warms every timeline. Authors range from a few followers to all.
func newLoad(f *fleet, seed uint64) *load {
	l := &load{fleet: f, world: model.New(), deleted: map[int64]time.Time{}, unfollowed: map[edge]time.Time{}}
	random := rand.New(rand.NewPCG(seed, 0))
	var follows []string
	for a := range authors {
		for _, r := range random.Perm(readers)[:min(readers, 3+a*a/36)] {
			follows = append(follows, fmt.Sprintf(`{"follower":%q,"author":%q}`, reader(r), author(a)))
			rig.Must(f.t, l.world.Follow(reader(r), author(a)))
		}
	}
	l.insist(http.MethodPost, "/v1/follows", `{"follows":[`+strings.Join(follows, ",")+`]}`)
	for n := range l.writers {
		l.writers[n] = &writer{load: l, n: n, random: rand.New(rand.NewPCG(seed, uint64(n+1))), unsure: map[edge]bool{}}
	}
	l.awaitDelivery()
	l.check(false)
	return l
}

// start runs the clients. Once stop returns, every write that was sent has been acknowledged.
func (l *load) start() (stop func()) {
	ctx, cancel := context.WithCancel(l.t.Context())
	var clients sync.WaitGroup
	for _, w := range l.writers {
		for _, step := range []func(){w.write, func() { l.read(reader(rand.IntN(readers))) }} {
			clients.Go(func() {
				for ctx.Err() == nil {
					step()
					select {
					case <-ctx.Done():
					case <-time.After(pace/2 + rand.N(pace)):
					}
				}
			})
		}
	}
	l.t.Cleanup(clients.Wait)
	return func() { cancel(); clients.Wait() }
}

// try sends a request to any API.
func (l *load) try(method, path, body string) answer {
	apis := l.named("api")
	a := send(method, apis[rand.IntN(len(apis))].api, path, body)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seen.requests++
	l.seen.slowest = max(l.seen.slowest, a.took)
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

// read checks that a first page shows nothing whose removal was acknowledged before it was asked for.
func (l *load) read(name string) {
	var page rig.Page
	start := time.Now()
	l.try(http.MethodGet, rig.User(name)+"/home?limit=20", "").into(&page)
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, post := range page.Items {
		if at, ok := l.deleted[int64(post.ID)]; ok && at.Before(start) {
			l.t.Errorf("%s was shown post %s %s after its delete", name, post.ID, start.Sub(at))
		}
		if at, ok := l.unfollowed[edge{name, post.Author}]; ok && at.Before(start) {
			l.t.Errorf("%s was shown a post by %s %s after the unfollow", name, post.Author, start.Sub(at))
		}
	}
}

// check fails the test unless every feed equals the model's.
func (l *load) check(whole bool) {
	l.t.Helper()
	if wrong := l.compare(whole); len(wrong) > 0 {
		l.t.Fatalf("%d feeds differ from the model:\n%s", len(wrong), strings.Join(wrong, "\n"))
	}
}

// compare describes each feed that differs from the model's, in its first page or as a whole.
func (l *load) compare(whole bool) (wrong []string) {
	const limit = 200 // more than a reader gets during one fault
	for r := range readers {
		var got, want []string
		for cursor, more := "", true; more; more = whole && cursor != "" {
			var page rig.Page
			a, _ := l.insist(http.MethodGet, fmt.Sprintf("%s/home?limit=%d&cursor=%s", rig.User(reader(r)), limit, cursor), "")
			if !a.into(&page) {
				l.t.Fatalf("read the feed of %s: %v", reader(r), a)
			}
			got, cursor = append(got, page.Bodies()...), page.Next
		}
		for _, post := range l.world.Home(reader(r)) {
			want = append(want, post.Body)
		}
		if !whole {
			want = want[:min(limit, len(want))]
		}
		if at := 0; !slices.Equal(got, want) {
			for at < min(len(got), len(want)) && got[at] == want[at] {
				at++
			}
			wrong = append(wrong, fmt.Sprintf("%s from item %d: got %q, want %q", reader(r), at, got[at:min(at+2, len(got))], want[at:min(at+2, len(want))]))
		}
	}
	return wrong
}

// addAuthor has the last reader follow a new author. Such a follow starts out pushed.
func (l *load) addAuthor() string {
	e := edge{reader(readers - 1), fmt.Sprint("newcomer", rand.Int64())}
	l.insist(http.MethodPut, e.path(), "")
	l.record(func() error { return l.world.Follow(e.reader, e.author) })
	return e.author
}

// publish posts under a new external id, which makes retries harmless.
func (l *load) publish(author string) (post store.Document) {
	key := rand.Int64()
	a, _ := l.insist(http.MethodPost, "/v1/posts", fmt.Sprintf(`{"author":%q,"external_id":"%d","body":"%s %[2]d"}`, author, key, private))
	if !a.into(&post) {
		l.t.Errorf("publish: %v", a)
	}
	l.record(func() error {
		return l.world.Add(model.Post{ID: int64(post.ID), Author: author, Body: fmt.Sprint(private, " ", key)})
	})
	return post
}

func (l *load) record(change func() error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := change(); err != nil {
		l.t.Errorf("model: %v", err)
	}
}
