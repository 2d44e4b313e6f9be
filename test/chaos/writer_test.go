//go:build linux

package chaos

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/fanline/fanline/internal/store"
)

// writer is a client with posts and follows that no other touches, so their order is known.
type writer struct {
	*load
	n      int
	random *rand.Rand
	fresh  []store.Document // neither edited nor deleted
	// An unanswered request can still land after its retry. Its edge is not changed again, or the
	// late request could rightly undo that change.
	unsure map[edge]bool
}

func (w *writer) write() {
	switch roll := w.random.IntN(10); {
	case roll < 2:
		own := (readers - steadyReaders) / writers
		w.toggle(edge{reader(steadyReaders + w.n*own + w.random.IntN(own)), author(w.random.IntN(authors))})
	case roll < 4 && len(w.fresh) > 0:
		post := w.fresh[len(w.fresh)-1]
		w.fresh = w.fresh[:len(w.fresh)-1]
		if roll == 2 {
			w.delete(post)
		} else {
			w.edit(post)
		}
	default:
		w.fresh = append(w.fresh, w.publish(author(w.random.IntN(authors))))
	}
}

func (w *writer) toggle(e edge) {
	if w.unsure[e] {
		return
	}
	w.mu.Lock()
	following := w.world.Follows(e.reader, e.author)
	delete(w.unfollowed, e)
	w.mu.Unlock()
	if following {
		_, w.unsure[e] = w.insist(http.MethodDelete, e.path(), "")
		w.record(func() error { w.world.Unfollow(e.reader, e.author); w.unfollowed[e] = time.Now(); return nil })
	} else {
		_, w.unsure[e] = w.insist(http.MethodPut, e.path(), "")
		w.record(func() error { return w.world.Follow(e.reader, e.author) })
	}
	w.read(e.reader)
}

func (w *writer) edit(post store.Document) {
	body := post.Body + " edited"
	w.insist(http.MethodPatch, "/v1/posts/"+post.ID.String(), fmt.Sprintf(`{"body":%q}`, body))
	w.record(func() error { return w.world.Edit(int64(post.ID), body) })
}

// delete then reads the feed of someone who had the post.
func (w *writer) delete(post store.Document) {
	w.insist(http.MethodDelete, "/v1/posts/"+post.ID.String(), "")
	follower := reader(0)
	w.record(func() error {
		w.world.Delete(int64(post.ID))
		w.deleted[int64(post.ID)] = time.Now()
		for r := range readers {
			if w.world.Follows(reader(r), post.Author) {
				follower = reader(r)
			}
		}
		return nil
	})
	w.read(follower)
}
