package live

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/share"
	"github.com/fanline/fanline/internal/platform/wake"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/store/cache"
)

// A stream loads eventsAtOnce posts at a time, and hands its events over once they come to
// eventBytes. That bounds the memory of a stream whose client has stopped reading.
const (
	eventsAtOnce = 16
	eventBytes   = 256 << 10
)

// ErrErased ends a stream whose reader was erased. Their id may already be someone else's.
var ErrErased = errors.New("the reader was erased")

// Event is one message of a stream. Resuming from its Sync skips nothing.
type Event struct {
	Item  store.Item // no Post in a reset
	Sync  string
	Reset bool // the feed has changed in other ways: reload it
}

// Stream follows one viewer's feed: it is Updates, asked again whenever the hub says that there may be
// some. It keeps the viewer's edges meanwhile, and needs neither Redis nor workers.
type Stream struct {
	service  *Service
	access   feed.Access
	reading  *feed.Reading
	listener *listener
	at       feed.SyncPoint

	// behind says that the client may lack posts that the listener knows nothing of.
	behind bool
}

// Stream opens a stream at the sync cursor given in field, or at the present if that is "".
// The caller must Close it.
func (s *Service) Stream(ctx context.Context, access feed.Access, field, since string) (st *Stream, err error) {
	st = &Stream{service: s, access: access}
	if since != "" {
		if st.at, err = feed.ParseSync(field, since); err != nil {
			return nil, err
		}
	}
	s.deps.Metrics.Streams.Inc()
	if err = st.subscribe(ctx); err != nil {
		st.Close()
		return nil, err
	}
	if since == "" {
		st.at = st.reading.Present()
	}
	return st, nil
}

// Close stops listening.
func (st *Stream) Close() {
	st.service.deps.Metrics.Streams.Dec()
	st.listenTo(nil)
}

func (st *Stream) listenTo(l *listener) {
	if st.listener != nil {
		st.service.hub.close(st.listener)
	}
	st.listener = l
}

// Sync is the cursor that covers every event returned so far.
func (st *Stream) Sync() string { return st.at.String() }

// Next returns the next events, in order of arrival. The first call returns at once, and later ones
// when there may be some or patience runs out.
func (st *Stream) Next(ctx context.Context, patience time.Duration) ([]Event, error) {
	if !st.behind && !wake.Sleep(ctx, patience, st.listener.ready) {
		return nil, ctx.Err()
	}
	for {
		events, err := st.next(ctx)
		if !fault.Is(err, fault.TooMany) && !fault.Is(err, fault.Busy) || !wake.Sleep(ctx, rand.N(time.Second), nil) {
			return events, err
		}
	}
}

func (st *Stream) next(ctx context.Context) (events []Event, err error) {
	if err := st.refresh(ctx); err != nil {
		return nil, err
	}
	present := st.reading.Present()
	if quiet := st.service.hub.quietUntil(st.listener, present.Through); !st.behind {
		st.at.Through = max(st.at.Through, quiet)
	}
	st.behind = true // if what follows fails
	if _, kept := st.reading.Snapshot.ArrivedAfter(st.at.Through); !kept {
		turn, err := st.service.catchUps.Take(ctx, share.HolderOf(ctx), 1)
		if err != nil {
			return nil, err
		}
		defer turn.Release()
	}
	size, sized := 0, 0
	next, err := advance(ctx, st.reading, st.at, eventsAtOnce, func(taken []store.Item) bool {
		for ; sized < len(taken); sized++ {
			size += taken[sized].Size()
		}
		return size >= eventBytes
	})
	if err != nil {
		return nil, err
	}
	switch {
	case next.tooFarBehind:
		events = append(events, Event{Reset: true, Sync: present.String()})
	case st.at.ViewVersion != present.ViewVersion:
		events = append(events, Event{Reset: true, Sync: feed.SyncPoint{Through: st.at.Through, ViewVersion: present.ViewVersion}.String()})
	}
	for _, item := range next.items {
		events = append(events, Event{Item: item, Sync: feed.SyncPoint{Through: item.Arrival, ViewVersion: present.ViewVersion}.String()})
	}
	st.at, st.behind = next.to, next.more
	return events, nil
}

// snapshot takes one, for as long as the stream's viewer has not been erased.
func (st *Stream) snapshot(ctx context.Context) (cache.Snapshot, error) {
	snapshot, err := st.service.deps.Feed.Snapshot(ctx, st.access)
	if err != nil || st.reading == nil {
		return snapshot, err
	}
	was, now := st.reading.Snapshot.Reader, snapshot.Reader
	if was.ID != 0 && was.ID != now.ID || !was.Erased.Equal(now.Erased) {
		return snapshot, ErrErased
	}
	return snapshot, nil
}

// refresh brings the reading to the present.
func (st *Stream) refresh(ctx context.Context) error {
	snapshot, err := st.snapshot(ctx)
	if err != nil {
		return err
	}
	if !sameEdges(snapshot, st.reading.Snapshot) {
		turn, err := st.service.catchUps.Take(ctx, share.HolderOf(ctx), 1)
		if err != nil {
			return err
		}
		defer turn.Release()
		return st.subscribe(ctx)
	}
	st.service.deps.Feed.Touch(ctx, snapshot.Reader)
	st.reading.Snapshot = snapshot
	return nil
}

func sameEdges(a, b cache.Snapshot) bool {
	return a.Reader.Same(b.Reader) && a.Position.Epoch() == b.Position.Epoch()
}

// subscribe leaves the stream with a reading, and a listener that hears of every post after it.
func (st *Stream) subscribe(ctx context.Context) error {
	st.behind = true
	feeds := st.service.deps.Feed
	before, err := st.snapshot(ctx)
	if err != nil {
		return err
	}
	for {
		before.Reader = feeds.Touch(ctx, before.Reader)
		l, err := st.service.hub.open(ctx, st.access.Viewer(), before, func() (graph.View, error) { return feeds.LoadView(ctx, before) })
		if err != nil {
			return err
		}
		st.listenTo(l)
		st.reading = feeds.ReadingOf(before, l.subscription.view)
		after, err := st.snapshot(ctx)
		if err != nil {
			return err
		}
		// The edges that were loaded are those of the first version only if it still stands.
		if sameEdges(after, before) {
			st.reading.Snapshot = after
			return nil
		}
		before = after
	}
}
