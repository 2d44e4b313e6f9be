package live

import (
	"context"
	"slices"
	"sync"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/share"
	"github.com/fanline/fanline/internal/platform/wake"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/store/cache"
)

const (
	// freeEdges is how many follows, mutes and blocks a subscription may have without drawing on
	// the hub's budget, so that readers with many cannot keep out readers with few.
	freeEdges = 1000
	// authorsPerLock bounds a hold of the hub's lock, for which every read of the process may wait.
	authorsPerLock = 500
)

// hub hands each post that the cache sees to the streams that follow its author.
type hub struct {
	maxInbox int
	first    wake.Signal // signalled when the first subscription opens
	edges    *share.Pool // those past freeEdges

	mu            sync.Mutex
	subscriptions map[readerVersion]*subscription
	byAuthor      map[ids.User][]*subscription
}

// readerVersion is one state of a reader's edges. After a restore a version may be issued again,
// but in another history.
type readerVersion struct {
	name    string
	feed    ids.Feed
	version int64
	history cache.History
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
	reader       graph.Reader

	posts []ids.Post
	lost  bool
	ready wake.Signal
}

func newHub(opts Options) *hub {
	return &hub{
		maxInbox: opts.StreamInbox,
		first:    wake.New(),
		edges: share.NewPool(share.Limit{}, share.Limit{
			Most:    int64(max(500*opts.MaxStreams, 8*opts.MaxFollowing)),
			Refusal: "this process has too many streams of users who follow thousands; try again shortly",
		}),
		subscriptions: map[readerVersion]*subscription{},
		byAuthor:      map[ids.User][]*subscription{},
	}
}

// open returns an inbox that gets every later post by the reader's sources. It calls load only if
// no other stream has this version of their edges. The caller must close the inbox.
func (h *hub) open(ctx context.Context, name string, snapshot cache.Snapshot, load func() (graph.View, error)) (*inbox, error) {
	reader := snapshot.Reader
	in := h.join(readerVersion{name, reader.Feed, reader.Version, snapshot.Position.History()}, reader)
	if err := h.index(ctx, in.subscription, load); err != nil {
		h.close(in)
		return nil, err
	}
	return in, nil
}

func (h *hub) join(key readerVersion, reader graph.Reader) *inbox {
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

// publish is the cache's OnPosts.
func (h *hub) publish(posts []store.Entry, missed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if missed {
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
				in.lost = in.lost || len(in.posts) == h.maxInbox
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
