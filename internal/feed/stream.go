package feed

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fanline/fanline/internal/fault"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/wake"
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

// Stream follows one reader's feed. It learns of posts from Postgres, through the mirror, so it
// needs neither Redis nor workers.
type Stream struct {
	service *Service
	name    string
	reading *reading
	inbox   *inbox
	at      syncPoint

	// What is still to be sent of the feed up to reading.Newest: a reset, and then these candidates.
	reset   bool
	backlog []ids.Post
	started bool // Next has been called
}

// Stream opens a stream at the sync cursor given in field, or at the present if that is "".
// The caller must Close it.
func (s *Service) Stream(ctx context.Context, reader, field, since string) (st *Stream, err error) {
	st = &Stream{service: s, name: reader, at: syncPoint{through: -1}}
	if since != "" {
		if st.at, err = parseSync(field, since); err != nil {
			return nil, err
		}
	}
	s.metrics.Streams.Inc()
	if err := st.catchUp(ctx); err != nil {
		st.Close()
		return nil, err
	}
	return st, nil
}

// Close stops listening.
func (st *Stream) Close() {
	st.service.metrics.Streams.Dec()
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

// lookUp is Service.lookUp, for as long as the stream's reader has not been erased.
func (st *Stream) lookUp(ctx context.Context) (store.Voucher, error) {
	v, err := st.service.lookUp(ctx, st.name)
	if err != nil || st.reading == nil {
		return v, err
	}
	if was := st.reading.Reader; was.ID != 0 && was.ID != v.Reader.ID || !was.Erased.Equal(v.Reader.Erased) {
		return v, ErrErased
	}
	return v, nil
}

// refresh brings the reading to the present, and adds the posts made meanwhile to the backlog.
func (st *Stream) refresh(ctx context.Context) error {
	v, err := st.lookUp(ctx)
	if err != nil {
		return err
	}
	candidates, whole := st.service.hub.take(st.inbox, v.Newest)
	if !whole || !v.Reader.Same(st.reading.Reader) || len(st.backlog) > maxHidden+maxBehind {
		return st.catchUp(ctx)
	}
	st.touch(ctx, &v.Reader)
	covered := st.reading.Newest
	st.backlog = append(st.backlog, slices.DeleteFunc(candidates, func(id ids.Post) bool { return id <= covered })...)
	st.reading.Voucher = v
	return nil
}

func (st *Stream) touch(ctx context.Context, reader *store.Reader) {
	if reader.ID != 0 {
		st.service.touch(ctx, reader)
	}
}

// catchUp subscribes afresh and then reads from Postgres what came before the subscription.
func (st *Stream) catchUp(ctx context.Context) error {
	if err := st.subscribe(ctx); err != nil {
		return err
	}
	r := st.reading
	unseen, tooMany, err := r.unseen(ctx, st.at)
	if err != nil {
		return err
	}
	if tooMany {
		unseen, st.at = nil, syncPoint{settled: r.Newest, through: r.Newest, edges: st.at.edges}
	}
	edges := r.edges()
	st.reset, st.backlog = tooMany || st.at.edges != edges, unseen
	st.at.edges = edges
	return nil
}

// subscribe leaves the stream with a reading, and an inbox that gets every post after it.
func (st *Stream) subscribe(ctx context.Context) error {
	s := st.service
	v, err := st.lookUp(ctx)
	for err == nil {
		st.touch(ctx, &v.Reader)
		var in *inbox
		if in, err = s.hub.open(ctx, st.name, v, func() (graph.View, error) { return s.view(ctx, v.Reader.ID) }); err != nil {
			return err
		}
		st.listenTo(in)
		view := in.subscription.view
		r := &reading{Service: s, Voucher: v, sources: view.Sources, hidden: view.Hidden}
		st.reading = r
		if st.at.through < 0 {
			st.at = r.present()
		}
		// The edges are those of v's version only if it still stands.
		if v, err = st.lookUp(ctx); err == nil && v.Reader.Same(r.Reader) && v.Epoch == r.Epoch {
			r.Head = v.Head
			return nil
		}
	}
	return err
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
		items, err := st.reading.atHome(ctx, st.backlog[:n])
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			events = append(events, Event{Item: item, Sync: st.at.past(item.ID).String()})
			size += item.Size()
		}
		st.at, st.backlog = st.at.past(st.backlog[n-1]), st.backlog[n:]
	}
	st.at, st.backlog = st.at.past(st.reading.Newest), nil
	return events, nil
}
