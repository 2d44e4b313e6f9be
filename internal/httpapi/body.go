package httpapi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/share"
)

// checkNoBody refuses a body on a route that takes none, without waiting for a declared one.
func checkNoBody(w http.ResponseWriter, r *http.Request) error {
	if r.ContentLength == 0 {
		return nil
	}
	if r.ContentLength < 0 { // some clients send an empty body in chunks
		setReadTimeout(w, requestTimeout)
		if n, err := r.Body.Read(make([]byte, 1)); n == 0 && errors.Is(err, io.EOF) {
			return nil
		}
	}
	return fault.New(fault.Invalid, "", "this route takes no request body")
}

// readBody reads the body into memory, leaves it in r.Body, and returns its size.
//
// Memory is taken as the bytes arrive, so a stalled upload holds only what it has sent. Uploads that
// each held a part of the pool could then wait for each other for ever. So one that finds the pool
// empty queues for an overdraft instead, with which it reads to its end.
func (s *server) readBody(ctx context.Context, e *endpoint, x *exchange, r *http.Request, holder share.Holder) (size int64, err error) {
	most := e.op.MaxBodyBytes
	if holder.Kind == share.Token { // none of their routes needs more, and so users cannot drain the pool
		most = smallBodyBytes
	}
	if r.ContentLength > most {
		return 0, bodyTooLarge(most)
	}
	setReadTimeout(x, e.op.BodyReadTimeout)
	var chunks net.Buffers
	for overdrawn := false; err == nil; {
		// Chunks grow with what has arrived. The last has a byte to spare, in which to meet the end.
		next := min(max(size, 4<<10), 256<<10)
		if r.ContentLength >= 0 {
			next = min(next, r.ContentLength-size+1)
		}
		if size > smallBodyBytes && !overdrawn {
			hold, err := s.limits.bodyBytes.Take(ctx, holder, next)
			if overdrawn = err != nil; overdrawn {
				if hold, err = s.limits.overdrafts.Take(ctx, holder, 1); err != nil {
					return 0, err
				}
				setReadTimeout(x, e.op.BodyReadTimeout)
			}
			x.body = append(x.body, hold)
		}
		var chunk []byte
		chunk, err = fill(make([]byte, next), r.Body)
		chunks = append(chunks, chunk)
		if size += int64(len(chunk)); size > most {
			return 0, bodyTooLarge(most)
		}
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return 0, huma.NewError(http.StatusRequestTimeout, fmt.Sprintf("the body did not arrive within %v", e.op.BodyReadTimeout))
	case !errors.Is(err, io.EOF):
		return 0, huma.NewError(http.StatusBadRequest, "the body was cut short")
	}
	setReadTimeout(x, 0)
	r.Body = io.NopCloser(&chunks)
	r.Header["Content-Type"] = jsonContentType // the only format, whatever curl -d claims
	return size, nil
}

// fill is io.ReadFull, except that it tells the end of a body (io.EOF) from a cut (io.ErrUnexpectedEOF).
func fill(chunk []byte, body io.Reader) (_ []byte, err error) {
	filled := 0
	for filled < len(chunk) && err == nil {
		var n int
		n, err = body.Read(chunk[filled:])
		filled += n
	}
	return chunk[:filled], err
}

func bodyTooLarge(most int64) error {
	return fault.New(fault.TooLarge, "", "the request body is too large: the limit here is %d bytes", most)
}

// setReadTimeout bounds the reading of the rest of the request. 0 removes the bound.
func setReadTimeout(w http.ResponseWriter, timeout time.Duration) {
	var deadline time.Time
	if timeout > 0 {
		deadline = time.Now().Add(timeout)
	}
	_ = http.NewResponseController(w).SetReadDeadline(deadline) // fails only if the client has gone
}
