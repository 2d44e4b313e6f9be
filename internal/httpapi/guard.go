package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/fanline/fanline/internal/platform/auth"
	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/share"
)

// guard lets a request through if it is authorised, all of it is understood, and its holder has
// room for it.
func (s *server) guard(ctx context.Context, e *endpoint, x *exchange, r *http.Request) {
	s.allowOrigin(x, r, e.pattern)
	badName := checkPathNames(r)
	token, ok := s.authorise(x, r)
	if !ok {
		return
	}
	if badName != nil {
		s.refuse(ctx, x, badName)
		return
	}
	viewer, err := e.check(r)
	if err != nil {
		s.refuse(ctx, x, err)
		return
	}

	holder := holderOf(e, r, token, viewer)
	ctx = withPrincipal(share.WithHolder(ctx, holder), token)
	size, err := s.admit(ctx, e, x, r, holder)
	if err != nil {
		if r.ContentLength != 0 {
			x.Header().Set("Connection", "close") // or net/http would wait for the body before it answers
		}
		// Only a user with too many streams is told so in a way that makes EventSource give up.
		if e.isStream() && fault.Is(err, fault.Busy) {
			s.refuseStream(ctx, x, r, err)
		} else {
			s.refuse(ctx, x, err)
		}
		return
	}

	var deadline time.Time
	switch {
	case e.isStream() && token != nil:
		deadline = token.Expires
	case e.isStream() || e.isExport():
	case size > 16<<10:
		deadline = time.Now().Add(batchTimeout)
	default:
		deadline = time.Now().Add(requestTimeout)
	}
	if !deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	e.handle(humago.NewContext(e.op, r.WithContext(ctx), x))
}

// checkPathNames restores the ids in the path that Router disguised, and reports the first bad one.
func checkPathNames(r *http.Request) (err error) {
	for _, field := range []string{"user", "author", "other", "external_id"} {
		if name := r.PathValue(field); name == slashStandIn {
			r.SetPathValue(field, "/")
		} else if name != "" && err == nil {
			err = ids.CheckName(field, name)
		}
	}
	return err
}

// holderOf says whom a request counts against. An app sends all its users' requests with one key,
// so that is the user concerned: the one who looks, or else the one whom the path names.
func holderOf(e *endpoint, r *http.Request, token *auth.Token, viewer string) share.Holder {
	switch user := r.PathValue("user"); {
	case token != nil:
		return share.Holder{Kind: share.Token, Name: token.User}
	case viewer != "":
		return share.Holder{Kind: share.User, Name: viewer}
	case user != "":
		return share.Holder{Kind: share.User, Name: user}
	}
	return share.Holder{Kind: share.Route, Name: e.pattern}
}

// admit reads the request's body, and waits until the request may be worked on. What it takes of
// the limits, it leaves in x. It returns the body's size.
func (s *server) admit(ctx context.Context, e *endpoint, x *exchange, r *http.Request, holder share.Holder) (size int64, err error) {
	// A route's requests are those of many users, so they share no places or turns, except as batches.
	sharer := holder
	if holder.Kind == share.Route && !e.isBatch() {
		sharer = share.Holder{}
	}
	places := s.limits.requests
	if e.isStream() {
		places = s.limits.streams
	}

	// A body that stalls takes no place, or a backend's stalled uploads could take them all.
	// A token's does, so that its share bounds them.
	if e.op.RequestBody == nil {
		err = checkNoBody(x, r)
	} else if holder.Kind != share.Token {
		size, err = s.readBody(ctx, e, x, r, holder)
	}
	if err != nil {
		return 0, err
	}
	if x.place, err = places.Take(ctx, sharer, 1); err != nil {
		return 0, err
	}
	if e.op.RequestBody != nil && holder.Kind == share.Token {
		if size, err = s.readBody(ctx, e, x, r, holder); err != nil {
			return 0, err
		}
	}

	switch {
	case e.isStream(): // takes its turn as it opens
	case e.isBatch():
		if size > maxBodyBytes {
			if x.largeTurn, err = s.limits.largeBatches.Take(ctx, holder, 1); err != nil {
				return 0, err
			}
		}
		x.turn, err = s.limits.batchTurns.Take(ctx, holder, 1)
	default:
		x.turn, err = s.limits.turns.Take(ctx, sharer, 1)
	}
	return size, err
}
