// Package client calls Fanline's HTTP API. It needs only the standard library.
//
// Every call is safe to repeat, and is repeated after a network failure or a 429, 502, 503 or 504.
// A refusal is a [*Problem]. Lists are iterators, which fetch pages as they are needed and end
// after yielding an error.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Client is safe for concurrent use. Change its fields only before the first call.
type Client struct {
	// HTTP sends the requests. Its Timeout would cut streams short, so bound calls by their contexts.
	// One put in its place must not follow redirects.
	HTTP *http.Client
	// Attempts is the most times that one call is sent.
	Attempts int

	base, credential string
}

// New returns a Client for the API at baseURL. The credential is an API key, or a user's token.
func New(baseURL, credential string) *Client {
	return &Client{
		// A redirected write would be sent again as a GET, whose 200 would pass for success.
		HTTP:     &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		Attempts: 5, base: strings.TrimRight(baseURL, "/"), credential: credential,
	}
}

// transport keeps enough connections for a busy backend, and gives up on a server that has
// outlasted the API's own longest deadline.
var transport = &http.Transport{
	Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 64, IdleConnTimeout: time.Minute,
	DialContext: (&net.Dialer{Timeout: 10 * time.Second}).DialContext, TLSHandshakeTimeout: 10 * time.Second, ResponseHeaderTimeout: 30 * time.Second,
}

// request is one call. path is the segments after /v1, not yet escaped.
type request struct {
	method string
	path   []string
	query  url.Values
	header http.Header
	body   []byte
}

func to(method string, path ...string) request {
	return request{method: method, path: path, query: url.Values{}, header: http.Header{}}
}

// with adds a query parameter, unless it is empty.
func (r request) with(name, value string) request {
	if value != "" {
		r.query.Set(name, value)
	}
	return r
}

func (r request) limit(n int) request {
	if n == 0 {
		return r
	}
	return r.with("limit", strconv.Itoa(n))
}

func (c *Client) prepare(ctx context.Context, r request) (*http.Request, error) {
	if slices.Contains(r.path, "") { // the path would name another route
		return nil, fmt.Errorf("%w: an id is empty", ErrInvalid)
	}
	address := c.base + "/v1"
	for _, segment := range r.path {
		if segment = url.PathEscape(segment); segment == "." || segment == ".." {
			segment = strings.Repeat("%2E", len(segment))
		}
		address += "/" + segment
	}
	req, err := http.NewRequestWithContext(ctx, r.method, address, bytes.NewReader(r.body))
	if err != nil || req.URL.Host == "" {
		return nil, fmt.Errorf("%w: the base URL must be like http://host:8080", ErrInvalid)
	}
	req.URL.RawQuery, req.Header = r.query.Encode(), r.header.Clone()
	req.Header.Set("Authorization", "Bearer "+c.credential)
	if r.body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	return req, nil
}

// once sends a request and hands a successful response to read.
func (c *Client) once(ctx context.Context, r request, read func(*http.Response) error) error {
	req, err := c.prepare(ctx, r)
	if err != nil {
		return err
	}
	resp, err := c.HTTP.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return problemOf(resp)
	}
	return read(resp)
}

// send repeats a request until it has a whole answer, a refusal, or no attempts left.
func (c *Client) send(ctx context.Context, r request) (status int, body []byte, err error) {
	for attempt := 1; ; attempt++ {
		err = c.once(ctx, r, func(resp *http.Response) (err error) {
			status = resp.StatusCode
			body, err = io.ReadAll(resp.Body)
			return err
		})
		if err == nil || !transient(err) || attempt >= c.Attempts {
			return status, body, err
		}
		if pause(ctx, attempt, err) != nil {
			return 0, nil, errors.Join(ctx.Err(), err)
		}
	}
}

// pause waits for as long as the server asked, plus a jittered time that doubles with each attempt.
func pause(ctx context.Context, attempt int, cause error) error {
	wait := 50 * time.Millisecond << min(attempt-1, 6)
	wait += rand.N(wait)
	if problem, ok := errors.AsType[*Problem](cause); ok {
		wait += problem.RetryAfter
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(wait):
		return nil
	}
}

// call sends a request and decodes its answer, if it has one.
func call[Out any](ctx context.Context, c *Client, r request) (out Out, err error) {
	status, body, err := c.send(ctx, r)
	if err != nil || status == http.StatusNoContent {
		return out, err
	}
	if err := json.Unmarshal(body, &out); err != nil {
		return out, fmt.Errorf("fanline: read the answer: %w", err)
	}
	return out, nil
}

// submit is call with a JSON body.
func submit[Out, In any](ctx context.Context, c *Client, r request, in In) (out Out, err error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false) // escapes inside data would be stored, and count against its limit
	if err := encoder.Encode(in); err != nil {
		return out, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	r.body = body.Bytes()
	return call[Out](ctx, c, r)
}

// checkText refuses what the JSON encoder would silently alter, which could turn two ids into one.
func checkText(texts ...string) error {
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return fmt.Errorf("%w: %.40q is not UTF-8", ErrInvalid, text)
		}
	}
	return nil
}

// Page is part of a list. NextCursor is "" at the end, and only home pages have a SyncCursor.
type Page[T any] struct {
	Items      []T    `json:"items"`
	NextCursor string `json:"next_cursor"`
	SyncCursor string `json:"sync_cursor"`
}

// PageQuery picks a page. Its zero value is the first 50 items.
type PageQuery struct {
	Cursor string // the NextCursor of the page before
	Limit  int    // at most 200
}

func (r request) page(q PageQuery) request { return r.with("cursor", q.Cursor).limit(q.Limit) }

// walk yields the items of each page from start on, in the largest pages unless start sets a limit.
func walk[T any](start PageQuery, get func(PageQuery) (Page[T], error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for q := (PageQuery{start.Cursor, cmp.Or(start.Limit, 200)}); ; {
			page, err := get(q)
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if q.Cursor = page.NextCursor; q.Cursor == "" {
				return
			}
		}
	}
}
