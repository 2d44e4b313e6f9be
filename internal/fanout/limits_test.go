package fanout_test

import (
	"testing"

	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestAuthorsPastOnePassTakeTurns(t *testing.T) {
	m := newManual(t, func(c *config.Config) { c.Limits.AuthorsPerPass = 2 })
	authors := rig.List("a", "b", "c", "d", "e")
	m.Follow("bo", authors...)
	m.Warm("bo")
	m.PostBatch("a", 40) // more than one turn carries
	for _, author := range authors[1:] {
		m.Post(author, author)
	}
	for _, want := range [][]string{{"b"}, {"d", "c", "b"}, {"e", "d", "c", "b"}} {
		m.Deliver(m.Dispatch()...)
		rig.Equal(t, "the newest posts", m.Delivered("bo")[:len(want)], want)
	}
	rig.Equal(t, "posts", len(m.Delivered("bo")), 44)
	rig.Equal(t, "pending", m.Pending(), nil)
}

// The dispatcher lists 10,000 rows of the outbox at a time, and sweeps as many authors.
func TestAnOutboxTooLongForOneListingIsEmptied(t *testing.T) {
	m := newManual(t, func(c *config.Config) { c.Limits.AuthorsPerPass = 2000 })
	m.Exec("INSERT INTO users (name) SELECT n::text FROM generate_series(1, 10050) n")
	m.Exec("INSERT INTO outbox (author, post, since, large) SELECT id, id, post_id_at(now()), false FROM users") // who have no followers
	m.Join("ana", "bo")
	m.Post("ana", "last in line")
	for waiting := true; waiting; {
		pass, err := m.Fanout.Dispatcher(queue.Small).Dispatch(t.Context())
		rig.Must(t, err)
		waiting = pass.Waiting
	}
	m.Deliver(m.Take()...)
	rig.Equal(t, "feed", m.Delivered("bo"), rig.List("last in line"))
	rig.Equal(t, "pending", len(m.Pending()), 0)
}
