package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
)

// The bystander is an ordinary app: its readers each follow a quarter of its authors.
const (
	readers, authors, followsEach = 200, 200, 50
	readsPerSecond                = 200
	postsPerSecond                = 10
	streamsPerSecond              = 1 // opened and closed at once, to see that one can be had
	// patience is past the API's own limit, so that its 503 is seen as one.
	patience = 8 * time.Second
)

var ordinaryBody = strings.Repeat("Some words. ", 12)

func reader(n int) string     { return fmt.Sprint("reader", n) }
func author(n int) string     { return fmt.Sprint("author", n) }
func home(user string) string { return "GET /v1/users/" + user + "/home" }

func post(author, body string) string { return fmt.Sprintf(`{"author":%q,"body":%q}`, author, body) }

func loadBystander(t *trial) {
	t.importFollows(readers*followsEach, func(i int) (string, string) {
		n := i / followsEach
		return reader(n), author((n + i%followsEach*authors/followsEach) % authors)
	})
	t.importPosts(25*authors, func(i int) (string, string) { return author(i % authors), ordinaryBody })
}

type bystander struct {
	*client
	key    string
	tokens [readers]string
}

// newBystander returns once every reader's timeline is warm.
func newBystander(t *trial) *bystander {
	b := &bystander{client: newClient(t.API), key: t.Key}
	for n := range readers {
		b.tokens[n] = t.token(reader(n))
		t.warm(reader(n))
	}
	b.run(t.ctx, time.Second)
	return b
}

// warm makes a user active and builds their timeline.
func (t *trial) warm(user string) {
	t.Await(func() bool {
		t.Call(home(user), "")
		return t.Call("GET /v1/users/"+user, "").Active
	})
	t.Call(home(user), "")
}

// series is one kind of request over a measurement.
type series struct {
	times  []time.Duration // ascending; of failures too
	errors int
}

// sample is one measurement.
type sample struct {
	reads, posts, streams series
	postgresCores         float64
}

func (b *bystander) run(ctx context.Context, length time.Duration) (s sample) {
	var kinds sync.WaitGroup
	kinds.Go(func() {
		s.reads = openLoop(ctx, readsPerSecond, length, func(ctx context.Context) bool {
			n := rand.IntN(readers)
			return b.send(ctx, b.tokens[n], home(reader(n)), "")
		})
	})
	kinds.Go(func() {
		s.posts = openLoop(ctx, postsPerSecond, length, func(ctx context.Context) bool {
			return b.send(ctx, b.key, "POST /v1/posts", post(author(rand.IntN(authors)), ordinaryBody))
		})
	})
	kinds.Go(func() {
		s.streams = openLoop(ctx, streamsPerSecond, length, func(ctx context.Context) bool {
			n := rand.IntN(readers)
			return b.hold(ctx, b.tokens[n], home(reader(n))+"/stream", withoutBody) != nil // closed with ctx
		})
	})
	kinds.Wait()
	return s
}

// openLoop starts requests on a fixed schedule, however slow the answers are, and times each from
// when it was due.
func openLoop(ctx context.Context, perSecond int, length time.Duration, request func(context.Context) (ok bool)) (s series) {
	var (
		mu       sync.Mutex
		requests sync.WaitGroup
	)
	start, gap := time.Now(), time.Second/time.Duration(perSecond)
	for offset := time.Duration(0); offset < length && ctx.Err() == nil; offset += gap {
		due := start.Add(offset)
		time.Sleep(time.Until(due))
		requests.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, patience)
			defer cancel()
			ok := request(ctx)
			took := time.Since(due)
			mu.Lock()
			defer mu.Unlock()
			s.times = append(s.times, took)
			if !ok {
				s.errors++
			}
		})
	}
	requests.Wait()
	slices.Sort(s.times)
	return s
}
