package client

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"time"
)

// maxSilence is three of the server's keep-alives. A connection that quiet is taken for dead.
const maxSilence = 45 * time.Second

// Event is a new post or, if Reset is set, a call to reload the feed.
type Event struct {
	Post       Post
	Reset      bool
	SyncCursor string // resuming from here skips nothing
}

// Stream yields a reader's new posts, oldest first, from a sync cursor or, given "", the present.
// It neither repeats nor skips a post. It reconnects for as long as ctx lasts, and so ends
// only with ctx's error or a refusal, such as [ErrUnauthorized] once a token has expired.
func (c *Client) Stream(ctx context.Context, reader, since string) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		r := to(http.MethodGet, "users", reader, "home", "stream")
		r.header.Set("Last-Event-ID", since)
		for attempt := 1; ; attempt++ {
			var err error
			for m, failure := range c.messages(ctx, r) {
				if err = failure; err != nil {
					break
				}
				attempt = 1
				r.header.Set("Last-Event-ID", m.id)
				event := Event{Reset: m.event == "reset", SyncCursor: m.id}
				if m.event == "post" {
					if err := json.Unmarshal([]byte(m.data), &event.Post); err != nil {
						yield(Event{}, fmt.Errorf("fanline: read an event: %w", err))
						return
					}
				}
				if (m.event == "post" || event.Reset) && !yield(event, nil) {
					return
				}
			}
			if transient(err) {
				err = pause(ctx, attempt, err)
			}
			if err != nil {
				yield(Event{}, err)
				return
			}
		}
	}
}

// message is a server-sent event as Fanline writes it: always an id, and data on one line.
type message struct{ event, id, data string }

// messages yields the whole messages of one connection, and then why it ended.
func (c *Client) messages(ctx context.Context, r request) iter.Seq2[message, error] {
	return func(yield func(message, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		err := c.once(ctx, r, func(resp *http.Response) error {
			lines := bufio.NewReader(resp.Body)
			for m := (message{}); ; {
				watchdog := time.AfterFunc(maxSilence, cancel)
				line, err := lines.ReadString('\n')
				if watchdog.Stop(); err != nil {
					return err
				}
				switch name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); name {
				case "event":
					m.event = value
				case "id":
					m.id = value
				case "data":
					m.data = value
				case "":
					if m.id != "" && !yield(m, nil) {
						return nil
					}
					m = message{}
				}
			}
		})
		if err != nil {
			yield(message{}, err)
		}
	}
}
