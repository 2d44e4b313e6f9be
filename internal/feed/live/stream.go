package live

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/ids"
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

// Stream follows one viewer's feed. It learns of posts from Postgres, through the cache, so it
// needs neither Redis nor workers.
type Stream struct {
	service *Service
	access  feed.Access
	reading *feed.Reading
	inbox   *inbox
	at      feed.SyncPoint

	// What is still to be sent of the feed up to the reading's snapshot: a reset, and then these candidates.
	reset   bool
	backlog []ids.Post
	started bool // Next has been called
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
	err = st.subscribe(ctx)
	if err == nil && since == "" {
		st.at = st.reading.Present()
	} else if err == nil {
		err = st.findBacklog(ctx)
	}
	if err != nil {
		st.Close()
		return nil, err
	}
	return st, nil
}

// Close stops listening.
func (st *Stream) Close() {
	st.service.deps.Metrics.Streams.Dec()
	st.listenTo(nil)
}

func (st *Stream) listenTo(in *inbox) {
	if st.inbox != nil {
		st.service.hub.close(st.inbox)
	}
	st.inbox = in
}

// Sync is the cursor that covers every event returned so far, once Next has been called.
func (st *Stream) Sync() string { return st.at.String() }

// Next returns the next events, oldest first. The first call returns at once, and later ones
// when there may be some or patience runs out.
func (st *Stream) Next(ctx context.Context, patience time.Duration) ([]Event, error) {
	if !st.started {
		st.started = true
		return st.emit(ctx)
	}
	if len(st.backlog) == 0 && !wake.Sleep(ctx, patience, st.inbox.ready) {
		return nil, ctx.Err()
	}
	err := st.refresh(ctx)
	// A mute sends all of a reader's streams to Postgres at once. They wait for each other.
	for fault.Is(err, fault.TooMany) && ctx.Err() == nil {
		err = st.catchUp(ctx)
	}
	if err != nil {
		return nil, err
	}
	return st.emit(ctx)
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

// refresh brings the reading to the present, and adds the posts made meanwhile to the backlog.
func (st *Stream) refresh(ctx context.Context) error {
	snapshot, err := st.snapshot(ctx)
	if err != nil {
		return err
	}
	last := &st.reading.Snapshot
	arrived, whole := st.service.hub.take(st.inbox, snapshot.Position.Newest())
	if !whole || !snapshot.Reader.Same(last.Reader) || len(st.backlog) > feed.MaxUnseen {
		return st.catchUp(ctx)
	}
	snapshot.Reader = st.service.deps.Feed.Touch(ctx, snapshot.Reader)
	covered := last.Position.Newest()
	st.backlog = append(st.backlog, slices.DeleteFunc(arrived, func(id ids.Post) bool { return id <= covered })...)
	st.reading.Snapshot = snapshot
	return nil
}

// catchUp subscribes afresh and then reads from Postgres what came before the subscription.
func (st *Stream) catchUp(ctx context.Context) error {
	if err := st.subscribe(ctx); err != nil {
		return err
	}
	return st.findBacklog(ctx)
}

// findBacklog works out what the client lacks of the reading, or that it must reload.
func (st *Stream) findBacklog(ctx context.Context) error {
	unseen, tooMany, err := st.reading.Unseen(ctx, st.at)
	if err != nil {
		return err
	}
	present := st.reading.Present()
	st.reset = tooMany || st.at.Edges != present.Edges
	st.backlog, st.at.Edges = unseen, present.Edges
	if tooMany {
		st.backlog, st.at = nil, present
	}
	return nil
}

// subscribe leaves the stream with a reading, and an inbox that gets every post after it.
func (st *Stream) subscribe(ctx context.Context) error {
	feeds := st.service.deps.Feed
	before, err := st.snapshot(ctx)
	if err != nil {
		return err
	}
	for {
		before.Reader = feeds.Touch(ctx, before.Reader)
		in, err := st.service.hub.open(ctx, st.access.Viewer(), before, func() (graph.View, error) { return feeds.LoadView(ctx, before.Reader) })
		if err != nil {
			return err
		}
		st.listenTo(in)
		st.reading = feeds.ReadingOf(before, in.subscription.view)
		after, err := st.snapshot(ctx)
		if err != nil {
			return err
		}
		// The edges that were loaded are those of the first version only if it still stands.
		if after.Reader.Same(before.Reader) && after.Position.History() == before.Position.History() {
			st.reading.Snapshot = after
			return nil
		}
		before = after
	}
}

// emit takes events from the front of the backlog.
func (st *Stream) emit(ctx context.Context) (events []Event, err error) {
	if st.reset {
		st.reset = false
		events = append(events, Event{Reset: true, Sync: st.Sync()})
	}
	for size := 0; len(st.backlog) > 0; {
		if size >= eventBytes {
			return events, nil
		}
		n := min(len(st.backlog), eventsAtOnce)
		items, err := st.reading.InFeed(ctx, st.backlog[:n])
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			events = append(events, Event{Item: item, Sync: st.at.Past(item.ID).String()})
			size += item.Size()
		}
		st.at, st.backlog = st.at.Past(st.backlog[n-1]), st.backlog[n:]
	}
	st.at, st.backlog = st.at.Past(st.reading.Snapshot.Position.Newest()), nil
	return events, nil
}
