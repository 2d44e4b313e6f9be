package feed

import (
	"context"
	"slices"
	"time"

	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/wake"
)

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
	queued  []Event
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
	if st.queued, err = st.catchUp(ctx); err != nil {
		st.Close()
		return nil, err
	}
	return st, nil
}

// Close stops listening.
func (st *Stream) Close() {
	st.service.metrics.Streams.Dec()
	st.unsubscribe()
}

func (st *Stream) unsubscribe() {
	if st.inbox != nil {
		st.service.hub.close(st.inbox)
		st.inbox = nil
	}
}

// Sync is the cursor that covers every event returned so far, once Next has been called.
func (st *Stream) Sync() string { return st.at.String() }

// Next returns the next events, oldest first. The first call returns at once, and later ones
// when there may be some or patience runs out.
func (st *Stream) Next(ctx context.Context, patience time.Duration) ([]Event, error) {
	if events := st.queued; events != nil {
		st.queued = nil
		return events, nil
	}
	s, r := st.service, st.reading
	if !wake.Sleep(ctx, patience, st.inbox.ready) {
		return nil, ctx.Err()
	}
	v, err := s.mirror.Vouch(ctx, st.name)
	if err != nil {
		return nil, err
	}
	candidates, whole := s.hub.take(st.inbox, v.Newest)
	if !whole || !v.Reader.Same(r.Reader) {
		return st.catchUp(ctx)
	}
	if v.Reader.ID != 0 {
		s.touch(ctx, &v.Reader)
	}
	r.Voucher = v
	return st.emit(ctx, nil, slices.DeleteFunc(candidates, func(id ids.Post) bool { return id <= st.at.through }))
}

// catchUp subscribes afresh and then reads from Postgres what came before the subscription.
func (st *Stream) catchUp(ctx context.Context) ([]Event, error) {
	r, err := st.service.begin(ctx, st.name, true, false)
	if err != nil {
		return nil, err
	}
	if st.at.through < 0 {
		st.at = r.present()
	}
	st.unsubscribe()
	st.reading, st.inbox = r, r.hub.open(st.name, r.Reader, r.sources)
	v, err := r.mirror.Vouch(ctx, st.name)
	if err != nil {
		return nil, err
	}
	if !v.Reader.Same(r.Reader) {
		return st.catchUp(ctx)
	}
	r.Head = v.Head
	unseen, tooMany, err := r.unseen(ctx, st.at)
	if err != nil {
		return nil, err
	}
	if tooMany {
		unseen, st.at = nil, syncPoint{settled: r.Newest, through: r.Newest, edges: st.at.edges}
	}
	events := []Event{}
	if tooMany || st.at.edges != r.edges() {
		st.at.edges = r.edges()
		events = append(events, Event{Reset: true, Sync: st.Sync()})
	}
	return st.emit(ctx, events, unseen)
}

// emit adds an event for each candidate that shows. The candidates must be all there are up to Newest.
func (st *Stream) emit(ctx context.Context, events []Event, candidates []ids.Post) ([]Event, error) {
	if len(candidates) > 0 {
		items, err := st.reading.atHome(ctx, candidates)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			events = append(events, Event{Item: item, Sync: st.at.past(item.ID).String()})
		}
	}
	st.at = st.at.past(st.reading.Newest)
	return events, nil
}
