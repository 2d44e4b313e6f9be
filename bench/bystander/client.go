package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/fanline/fanline/bench/internal/site"
)

// client has connections of its own to one API, and counts its answers.
type client struct {
	api     site.Service
	http    *http.Client
	answers *tally
}

func newClient(api site.Service) *client {
	return &client{api, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}, &tally{counts: map[string]int{}}}
}

// send makes a request, reads the whole answer, and reports whether it was a success.
func (c *client) send(ctx context.Context, credential, line, body string) bool {
	resp, err := c.http.Do(c.api.Request(ctx, credential, line, body))
	if err == nil {
		defer resp.Body.Close()
		_, err = io.Copy(io.Discard, resp.Body)
	}
	return c.answers.add(ctx, resp, err)
}

// upload is a request's body: the length that it declares, and as much as it sends.
type upload struct {
	declared int
	sent     []byte
}

var withoutBody upload

// hold makes a request on a new connection, and reads no more than the answer's head. After a success
// it returns the connection, which is closed when ctx ends, and otherwise nil.
func (c *client) hold(ctx context.Context, credential, line string, body upload) io.Reader {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.api.Addr)
	if err != nil {
		c.answers.add(ctx, nil, err)
		return nil
	}
	stopWaiting := context.AfterFunc(ctx, func() { _ = conn.Close() })
	go func() { // the answer may come before the body is taken; reading it shows any failure here
		fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n", line, c.api.Addr, credential, body.declared)
		_, _ = conn.Write(body.sent)
	}()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // that would read it; conn is closed instead
	if c.answers.add(ctx, resp, err) {
		return conn
	}
	stopWaiting()
	_ = conn.Close()
	return nil
}

// tally counts answers by their status.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

// add reports whether the outcome is a success.
func (t *tally) add(ctx context.Context, resp *http.Response, err error) bool {
	outcome := "broken"
	if err == nil {
		outcome = strconv.Itoa(resp.StatusCode)
	} else if ctx.Err() != nil {
		outcome = "unanswered"
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[outcome]++
	return outcome[0] == '2'
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var parts []string
	for _, outcome := range slices.Sorted(maps.Keys(t.counts)) {
		parts = append(parts, fmt.Sprintf("%d × %s", t.counts[outcome], outcome))
	}
	return strings.Join(parts, ", ")
}
