package feed

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/wake"
)

const (
	// streamPoll is how often the mirror looks for new posts while anyone listens.
	streamPoll = 15 * time.Millisecond
	// maxInbox bounds what a slow stream holds. Past it, the stream catches up from Postgres.
	maxInbox = 256
)

// hub hands each post that the mirror sees to the streams that follow its author.
type hub struct {
	mu       sync.Mutex
	all      map[*inbox]struct{}
	byAuthor map[ids.User]map[*inbox]struct{}
	first    wake.Signal // signalled when the first inbox opens
}

// inbox is a stream's new posts, ascending. The hub guards posts and lost.
type inbox struct {
	name    string
	reader  store.Reader
	authors []ids.User

	posts []ids.Post
	lost  bool
	ready wake.Signal
}

func (h *hub) open(name string, reader store.Reader, authors []ids.User) *inbox {
	in := &inbox{name: name, reader: reader, authors: authors, ready: wake.New()}
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.all) == 0 {
		h.all, h.byAuthor = map[*inbox]struct{}{}, map[ids.User]map[*inbox]struct{}{}
		h.first.Send()
	}
	h.all[in] = struct{}{}
	for _, author := range authors {
		if h.byAuthor[author] == nil {
			h.byAuthor[author] = map[*inbox]struct{}{}
		}
		h.byAuthor[author][in] = struct{}{}
	}
	return in
}

func (h *hub) close(in *inbox) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.all, in)
	for _, author := range in.authors {
		if delete(h.byAuthor[author], in); len(h.byAuthor[author]) == 0 {
			delete(h.byAuthor, author)
		}
	}
}

// publish is the mirror's OnPosts.
func (h *hub) publish(posts []store.Entry) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if posts == nil {
		for in := range h.all {
			in.lost = true
			in.ready.Send()
		}
	}
	for _, post := range posts {
		for in := range h.byAuthor[post.Author] {
			if in.lost = in.lost || len(in.posts) == maxInbox; !in.lost {
				in.posts = append(in.posts, post.ID)
			}
			in.ready.Send()
		}
	}
}

// take removes the posts up to through. It reports false if the inbox has missed any.
func (h *hub) take(in *inbox, through ids.Post) (posts []ids.Post, whole bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for len(in.posts) > 0 && in.posts[0] <= through {
		posts, in.posts = append(posts, in.posts[0]), in.posts[1:]
	}
	return posts, !in.lost
}

func (h *hub) listening() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.all) > 0
}

// Run keeps the mirror current until ctx ends: often while streams are open, and otherwise just
// enough that a quiet spell does not cost it its caches.
func (s *Service) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() {
		for wake.Sleep(ctx, min(time.Second, max(s.cfg.InactiveAfter/4, streamPoll)), nil) {
			s.wakeStale(ctx)
		}
	})
	for wait := time.Duration(0); wake.Sleep(ctx, wait, s.hub.first); {
		wait = time.Second
		if _, err := s.mirror.Vouch(ctx, ""); err == nil && s.hub.listening() { // reads report failures
			wait = streamPoll
		}
	}
}

// wakeStale wakes the streams whose reader has changed, or is due to be marked active again.
func (s *Service) wakeStale(ctx context.Context) {
	s.hub.mu.Lock()
	inboxes := slices.Collect(maps.Keys(s.hub.all))
	s.hub.mu.Unlock()
	if len(inboxes) == 0 {
		return
	}
	names := make([]string, len(inboxes))
	for i, in := range inboxes {
		names[i] = in.name
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	readers, _ := s.mirror.Readers(ctx, names) // on a failure, the next round will do
	for i, now := range readers {
		if !now.Same(inboxes[i].reader) || now.Idle >= s.graph.TouchEvery() {
			inboxes[i].ready.Send()
		}
	}
}
