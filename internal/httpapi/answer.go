package httpapi

import (
	"bufio"
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/fanline/fanline/internal/platform/share"
	"github.com/fanline/fanline/internal/store"
)

// bufferBytes is the most of an answer that is copied at once.
const bufferBytes = 64 << 10

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// answer is a JSON response of posts, separated by commas, between two fixed texts. The posts'
// cached JSON is joined without passing through an encoder, and is never copied whole.
type answer struct {
	before string
	items  []store.Item
	after  string
}

// listOf is the answer {"items": [...]}. fields is any further members, each with its leading comma.
func listOf(items []store.Item, fields string) answer {
	return answer{`{"items":[`, items, "]" + fields + "}"}
}

func onePost(item store.Item) answer { return answer{items: []store.Item{item}} }

// cursorField is a member for listOf. Cursors need no escaping, and "" is null.
func cursorField(name, cursor string) string {
	if cursor == "" {
		return `,"` + name + `":null`
	}
	return `,"` + name + `":"` + cursor + `"`
}

func (a answer) size() int {
	size := len(a.before) + max(len(a.items)-1, 0) + len(a.after)
	for _, item := range a.items {
		size += item.Size()
	}
	return size
}

// show answers a read, once its holder has room for the posts that the answer keeps in memory.
func (s *server) show(ctx context.Context, a answer) (*huma.StreamResponse, error) {
	hold, err := s.reserve(ctx, a)
	if err != nil {
		return nil, err
	}
	return sendHeld(hold, a), nil
}

// sendHeld answers a read, and then releases the room that was made for it.
func sendHeld(hold share.Hold, a answer) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(hc huma.Context) {
		defer hold.Release()
		a.send(hc, http.StatusOK)
	}}
}

func (s *server) reserve(ctx context.Context, a answer) (share.Hold, error) {
	clear(a.items[len(a.items):cap(a.items)]) // posts that were loaded but are not shown
	size := a.size()
	if size <= smallAnswerBytes {
		return share.Hold{}, nil
	}
	return s.limits.answerBytes.Take(ctx, share.HolderOf(ctx), int64(size))
}

// confirm answers a write, which has been stored and so must not be refused.
func confirm(status int, a answer) *huma.StreamResponse {
	return &huma.StreamResponse{Body: func(hc huma.Context) { a.send(hc, status) }}
}

func (a answer) send(hc huma.Context, status int) {
	_, x := exchangeOf(hc)
	size := a.size()
	x.Header()["Content-Type"], x.Header()["Content-Length"] = jsonContentType, []string{strconv.Itoa(size)}
	x.WriteHeader(status)
	if size > bufferBytes {
		_ = a.writeTo(x) // fails only if the client has gone
		return
	}
	buffer, _ := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = a.appendTo((*buffer)[:0])
	writeAtOnce(hc.Context(), x, *buffer)
}

func (a answer) appendTo(b []byte) []byte {
	b = append(b, a.before...)
	for i, item := range a.items {
		if i > 0 {
			b = append(b, ',')
		}
		b = item.AppendJSON(b)
	}
	return append(b, a.after...)
}

// writeTo writes the answer through a buffer of bufferBytes.
func (a answer) writeTo(w http.ResponseWriter) error {
	out := bufio.NewWriterSize(patientWriter{w}, bufferBytes)
	_, _ = out.WriteString(a.before) // out keeps its first error for Flush
	for i, item := range a.items {
		if i > 0 {
			_ = out.WriteByte(',')
		}
		_ = item.WriteJSON(out)
	}
	_, _ = out.WriteString(a.after)
	return out.Flush()
}

// patientWriter lets a response last as long as the client keeps reading it.
type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) Write(p []byte) (int, error) {
	if err := http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(p)
}
