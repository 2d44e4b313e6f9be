package feed

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fanline/fanline/internal/config"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/share"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/wake"
)

const (
	// streamPoll is how often the mirror looks for new posts while anyone listens.
	streamPoll = 15 * time.Millisecond
	// maxInbox bounds what a slow stream holds. Past it, the stream catches up from Postgres.
	maxInbox = 256
	// freeEdges is how many follows, mutes and blocks a subscription may have without drawing on
	// the hub's budget, so that readers with many cannot keep out readers with few.
	freeEdges = 1000
	// authorsPerLock bounds a hold of the hub's lock, for which every read of the process may wait.
	authorsPerLock = 500
)

// hub hands each post that the mirror sees to the streams that follow its author.
type hub struct {
	first wake.Signal // signalled when the first subscription opens
	edges *share.Pool // those past freeEdges

	mu            sync.Mutex
	subscriptions map[readerVersion]*subscription
	byAuthor      map[ids.User][]*subscription
}

// readerVersion is one state of a reader's edges. After a restore a version may be issued again,
// but under another epoch.
type readerVersion struct {
	name           string
	id             ids.User
	version, epoch int64
}

// subscription is one version of a reader's edges, shared by all their streams. However many they
// open, the edges are loaded, kept and indexed once.
type subscription struct {
	key     readerVersion
	inboxes []*inbox // guarded by the hub

	loading chan struct{} // held by the stream that is loading or checking the rest
	loaded  bool
	view    graph.View
	budget  share.Hold
}

// inbox is a stream's new posts, ascending. The hub guards posts and lost.
type inbox struct {
	subscription *subscription
	reader       store.Reader

	posts []ids.Post
	lost  bool
	ready wake.Signal
}

func newHub(cfg config.Config) *hub {
	return &hub{
		first: wake.New(),
		edges: share.NewPool(share.Limit{}, share.Limit{
			Most:    int64(max(500*cfg.MaxStreams, 8*cfg.MaxFollowing)),
			Refusal: "this process has too many streams of users who follow thousands; try again shortly",
		}),
		subscriptions: map[readerVersion]*subscription{},
		byAuthor:      map[ids.User][]*subscription{},
	}
}

// open returns an inbox that gets every later post by the reader's sources. It calls load only if
// no other stream has this version of their edges. The caller must close the inbox.
func (h *hub) open(ctx context.Context, name string, v store.Voucher, load func() (graph.View, error)) (*inbox, error) {
	in := h.join(readerVersion{name, v.Reader.ID, v.Reader.Version, v.Epoch}, v.Reader)
	if err := h.index(ctx, in.subscription, load); err != nil {
		h.close(in)
		return nil, err
	}
	return in, nil
}

func (h *hub) join(key readerVersion, reader store.Reader) *inbox {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.subscriptions) == 0 {
		h.first.Send()
	}
	sub := h.subscriptions[key]
	if sub == nil {
		sub = &subscription{key: key, loading: make(chan struct{}, 1)}
		h.subscriptions[key] = sub
	}
	in := &inbox{subscription: sub, reader: reader, ready: wake.New()}
	sub.inboxes = append(sub.inboxes, in)
	return in
}

// index loads sub's edges and lists it under each source, unless another stream has done so.
func (h *hub) index(ctx context.Context, sub *subscription, load func() (graph.View, error)) error {
	select {
	case sub.loading <- struct{}{}:
		defer func() { <-sub.loading }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if sub.loaded {
		return nil
	}
	view, err := load()
	if err != nil {
		return err
	}
	if extra := len(view.Sources) + len(view.Hidden) - freeEdges; extra > 0 {
		if sub.budget, err = h.edges.Take(ctx, share.HolderOf(ctx), int64(extra)); err != nil {
			return err
		}
	}
	sub.view, sub.loaded = graph.View{Sources: view.Sources, Hidden: view.Hidden}, true
	h.forSources(sub, func(author ids.User) { h.byAuthor[author] = append(h.byAuthor[author], sub) })
	return nil
}

func (h *hub) close(in *inbox) {
	sub := in.subscription
	h.mu.Lock()
	sub.inboxes = slices.DeleteFunc(sub.inboxes, func(other *inbox) bool { return other == in })
	last := len(sub.inboxes) == 0
	if last {
		delete(h.subscriptions, sub.key)
	}
	h.mu.Unlock()
	if !last {
		return
	}
	h.forSources(sub, func(author ids.User) {
		subs := h.byAuthor[author]
		if len(subs) == 1 {
			delete(h.byAuthor, author)
			return
		}
		at := slices.Index(subs, sub)
		h.byAuthor[author] = slices.Delete(subs, at, at+1)
	})
	sub.budget.Release()
}

// forSources calls change under the lock for each of sub's sources.
func (h *hub) forSources(sub *subscription, change func(author ids.User)) {
	for authors := range slices.Chunk(sub.view.Sources, authorsPerLock) {
		h.mu.Lock()
		for _, author := range authors {
			change(author)
		}
		h.mu.Unlock()
	}
}

// publish is the mirror's OnPosts.
func (h *hub) publish(posts []store.Entry) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if posts == nil {
		for _, sub := range h.subscriptions {
			for _, in := range sub.inboxes {
				in.lost = true
				in.ready.Send()
			}
		}
	}
	for _, post := range posts {
		for _, sub := range h.byAuthor[post.Author] {
			for _, in := range sub.inboxes {
				in.lost = in.lost || len(in.posts) == maxInbox
				if !in.lost {
					in.posts = append(in.posts, post.ID)
				}
				in.ready.Send()
			}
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
	return len(h.subscriptions) > 0
}

func (h *hub) inboxes() (all []*inbox) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, sub := range h.subscriptions {
		all = append(all, sub.inboxes...)
	}
	return all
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
	inboxes := s.hub.inboxes()
	if len(inboxes) == 0 {
		return
	}
	names := make([]string, len(inboxes))
	for i, in := range inboxes {
		names[i] = in.subscription.key.name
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
