package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

// The kinds of failure, for [errors.Is].
var (
	ErrInvalid      = errors.New("fanline: invalid request")   // 400, 422, or refused before sending
	ErrUnauthorized = errors.New("fanline: unauthorized")      // 401: a wrong key, or a token that has expired or whose user was erased
	ErrForbidden    = errors.New("fanline: forbidden")         // 403: a token outside its user's home
	ErrNotFound     = errors.New("fanline: not found")         // 404
	ErrConflict     = errors.New("fanline: conflict")          // 409
	ErrGone         = errors.New("fanline: gone")              // 410: the external id's post was deleted or erased
	ErrTooLarge     = errors.New("fanline: request too large") // 413
	ErrUnavailable  = errors.New("fanline: unavailable")       // 429, 502, 503 or 504, on the last attempt
)

var kinds = map[int]error{
	400: ErrInvalid, 401: ErrUnauthorized, 403: ErrForbidden, 404: ErrNotFound, 409: ErrConflict, 410: ErrGone,
	413: ErrTooLarge, 422: ErrInvalid, 429: ErrUnavailable, 502: ErrUnavailable, 503: ErrUnavailable, 504: ErrUnavailable,
}

// Problem is a refusal, as an RFC 9457 problem document.
type Problem struct {
	Status int          `json:"-"`
	Title  string       `json:"title"`
	Detail string       `json:"detail"`
	Fields []FieldError `json:"errors"`

	RequestID  string        `json:"-"` // finds the request in the API's log
	RetryAfter time.Duration `json:"-"`
}

// FieldError says what is wrong with one part of a request, such as posts[3].author.
type FieldError struct {
	Location string `json:"location"`
	Message  string `json:"message"`
}

func (p *Problem) Error() string {
	if p.Detail == "" {
		return fmt.Sprintf("fanline: %d %s", p.Status, p.Title)
	}
	return fmt.Sprintf("fanline: %d %s: %s", p.Status, p.Title, p.Detail)
}

// Unwrap returns the problem's kind, or nil for a status that has none.
func (p *Problem) Unwrap() error { return kinds[p.Status] }

func problemOf(resp *http.Response) *Problem {
	p := &Problem{Status: resp.StatusCode, Title: http.StatusText(resp.StatusCode), RequestID: resp.Header.Get("X-Request-Id")}
	_ = json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(p) // a proxy's page has only its status
	after := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
		p.RetryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(after); err == nil {
		p.RetryAfter = max(time.Until(at), 0)
	}
	return p
}

// transient reports whether sending the same request again could succeed.
func transient(err error) bool {
	if _, refused := errors.AsType[*Problem](err); refused {
		return errors.Is(err, ErrUnavailable)
	}
	return !errors.Is(err, ErrInvalid)
}
