package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"
)

// client speaks Fanline's HTTP API, which the recipes also serve. It shares the
// cores with what it measures, so it writes requests straight to kept
// connections, without http.Client's two goroutines for each.
type client struct {
	addr, key string

	mu   sync.Mutex
	idle []*connection
}

type connection struct {
	net.Conn
	in       *bufio.Reader
	buffer   bytes.Buffer
	lastUsed time.Time
}

func (c *client) post(author user, body string) (int64, error) {
	var post struct {
		ID int64 `json:"id,string"`
	}
	request := fmt.Sprintf(`{"author":"%d","body":"%s"}`, author, body) // bodies need no escaping
	err := c.do(http.MethodPost, "/v1/posts", request, decodeInto(&post))
	return post.ID, err
}

func (c *client) home(reader user, limit int, cursor string, into *page) error {
	path := fmt.Sprintf("/v1/users/%d/home?limit=%d", reader, limit)
	if cursor != "" {
		path += "&cursor=" + url.QueryEscape(cursor)
	}
	return c.do(http.MethodGet, path, "", decodeInto(into))
}

func (c *client) drained() (bool, error) {
	status := struct {
		Pending int `json:"pending_posts"`
	}{Pending: -1}
	err := c.do(http.MethodGet, "/v1/status", "", decodeInto(&status))
	return status.Pending == 0, err
}

func decodeInto[T any](into *T) func([]byte) error {
	return func(answer []byte) error {
		if into == nil {
			return nil
		}
		return json.Unmarshal(answer, into)
	}
}

// do passes the body of a 2xx answer to use, which must not keep it.
func (c *client) do(method, path, body string, use func([]byte) error) error {
	conn, err := c.take()
	if err != nil {
		return err
	}
	if err = errors.Join(conn.SetDeadline(time.Now().Add(time.Minute)), c.exchange(conn, method, path, body)); err == nil {
		err = use(conn.buffer.Bytes())
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%s %s: %w", method, path, err), conn.Close())
	}
	conn.lastUsed = time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = append(c.idle, conn)
	return nil
}

func (c *client) exchange(conn *connection, method, path, body string) error {
	const request = "%s %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
	if _, err := fmt.Fprintf(conn, request, method, path, c.addr, c.key, len(body), body); err != nil {
		return err
	}
	response, err := http.ReadResponse(conn.in, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	conn.buffer.Reset()
	if _, err := conn.buffer.ReadFrom(response.Body); err != nil {
		return err
	}
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("%s: %.500s", response.Status, conn.buffer.Bytes())
	}
	return nil
}

// take returns a connection too fresh for the server to have closed it.
func (c *client) take() (*connection, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for n := len(c.idle); n > 0; n-- {
		conn := c.idle[n-1]
		if c.idle = c.idle[:n-1]; time.Since(conn.lastUsed) < 5*time.Second {
			return conn, nil
		}
		_ = conn.Close()
	}
	conn, err := net.DialTimeout("tcp", c.addr, time.Second)
	if err != nil {
		return nil, err
	}
	return &connection{Conn: conn, in: bufio.NewReaderSize(conn, 32<<10)}, nil
}
