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

// hub wakes, at each post that the cache sees, the streams that follow its author.
type hub struct {
	first wake.Signal // signalled when the first subscription opens
	edges *share.Pool // those past freeEdges

	mu            sync.Mutex
	subscriptions map[readerVersion]*subscription
	byAuthor      map[ids.User][]*subscription
}

// readerVersion is one state of a reader's edges. After a restore a version may be issued again,
// but in another epoch.
type readerVersion struct {
	name    string
	feed    ids.Feed
	version int64
	epoch   cache.Epoch
}

// subscription is one version of a reader's edges, shared by all their streams. However many they
// open, the edges are loaded, kept and indexed once.
type subscription struct {
	key       readerVersion
	listeners []*listener // guarded by the hub

	loading chan struct{} // held by the stream that is loading or checking the rest
	loaded  bool
	view    graph.View
	budget  share.Hold
}

// listener is one stream's place in the hub.
type listener struct {
	subscription *subscription
	reader       graph.Reader
	ready        wake.Signal

	// The sources' posts that the stream has yet to look at arrived in (after, through], which may be
	// empty. The hub guards both.
	after, through ids.Arrival
}

// notice wakes the listener for posts that arrived in (after, through].
func (l *listener) notice(after, through ids.Arrival) {
	if l.after >= l.through || after < l.after {
		l.after = after
	}
	l.through = through
	l.ready.Send()
}

func newHub(opts Options) *hub {
	return &hub{
		first: wake.New(),
		edges: share.NewPool(share.Limit{}, share.Limit{
			Most:    int64(max(500*opts.MaxStreams, 8*opts.MaxFollowing)),
			Refusal: "this process has too many streams of users who follow thousands; try again shortly",
		}),
		subscriptions: map[readerVersion]*subscription{},
		byAuthor:      map[ids.User][]*subscription{},
	}
}

// open returns a listener that hears of every later post by the reader's sources. It calls load only if
// no other stream has this version of their edges. The caller must close the listener.
func (h *hub) open(ctx context.Context, name string, snapshot cache.Snapshot, load func() (graph.View, error)) (*listener, error) {
	reader := snapshot.Reader
	l := h.join(readerVersion{name, reader.Feed, reader.Version, snapshot.Position.Epoch()}, reader)
	if err := h.index(ctx, l.subscription, load); err != nil {
		h.close(l)
		return nil, err
	}
	return l, nil
}

func (h *hub) join(key readerVersion, reader graph.Reader) *listener {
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
	l := &listener{subscription: sub, reader: reader, ready: wake.New()}
	sub.listeners = append(sub.listeners, l)
	return l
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

func (h *hub) close(l *listener) {
	sub := l.subscription
	h.mu.Lock()
	sub.listeners = slices.DeleteFunc(sub.listeners, func(other *listener) bool { return other == l })
	last := len(sub.listeners) == 0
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
func (h *hub) publish(posts []store.NewPost, through ids.Arrival, missed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if missed {
		for _, sub := range h.subscriptions {
			for _, l := range sub.listeners {
				l.notice(0, through)
			}
		}
		return
	}
	for _, post := range posts {
		for _, sub := range h.byAuthor[post.Author] {
			for _, l := range sub.listeners {
				l.notice(post.Arrival-1, post.Arrival)
			}
		}
	}
}

// quietUntil returns the arrival up to which the sources have posted nothing since the last call. That
// spares a stream a look through everyone else's posts. The caller must look at the rest, up to now.
func (h *hub) quietUntil(l *listener, now ids.Arrival) ids.Arrival {
	h.mu.Lock()
	defer h.mu.Unlock()
	if l.after >= l.through {
		return now
	}
	quiet := min(l.after, now)
	l.after = max(l.after, now)
	return quiet
}

func (h *hub) listening() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.subscriptions) > 0
}

func (h *hub) listeners() (all []*listener) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, sub := range h.subscriptions {
		all = append(all, sub.listeners...)
	}
	return all
}
