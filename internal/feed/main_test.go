package feed_test

import (
	"flag"
	"fmt"
	"log"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/redis/go-redis/v9"
	"pgregory.net/rapid"

	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// The two model tests are short and seeded by default. For a long run on a fresh seed:
//
//	go test ./internal/feed -run Model -timeout 0 -rapid.seed 0 -rapid.checks 2000
func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"rapid.seed": "1", "rapid.checks": "12", "rapid.steps": "80", "rapid.shrinktime": "5s", "rapid.nofailfile": "true",
	} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	testenv.Main(m)
}

// must is rig.Must for rapid's tests too.
func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t rapid.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got)\n%s", what, diff)
	}
}

func list(items ...string) []string { return items }

func tinyCaps(c *config.Config) { c.TimelineCap, c.AuthorRecentCap, c.ChunkSize = 3, 2, 2 }

// postMany posts "prefix 1" to "prefix n" and returns those bodies, newest first.
func postMany(p *rig.Process, author, prefix string, n int) []string {
	bodies := make([]string, n)
	for i := range bodies {
		bodies[i] = fmt.Sprint(prefix, " ", i+1)
		p.Post(author, bodies[i])
	}
	slices.Reverse(bodies)
	return bodies
}

// join has each reader follow the author and read once, which leaves them active and warm.
func join(p *rig.Process, author string, readers ...string) {
	for _, reader := range readers {
		p.Follow(reader, author)
		p.Home(reader)
	}
}

func redisOf(t *testing.T, r *rig.Rig) *redis.Client {
	t.Helper()
	options, err := redis.ParseURL(r.Redis.URL())
	must(t, err)
	client := redis.NewClient(options)
	t.Cleanup(func() { must(t, client.Close()) })
	return client
}
