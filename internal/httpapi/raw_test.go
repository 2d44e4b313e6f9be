package httpapi_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/golang-jwt/jwt/v5"

	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
)

// rawCall is a request on a connection of its own, for clients that stall or do not read.
type rawCall struct {
	net.Conn
	t *testing.T
}

// begin sends a request's line and headers. headers are whole lines.
func begin(t *testing.T, p *rig.Process, request, credential string, headers ...string) rawCall {
	t.Helper()
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(p.URL, "http://"))
	rig.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	rig.Must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	lines := append(rig.List(request+" HTTP/1.1", "Host: fanline", "Authorization: Bearer "+credential), headers...)
	c := rawCall{conn, t}
	c.send(strings.Join(lines, "\r\n") + "\r\n\r\n")
	return c
}

func (c rawCall) send(text string) {
	c.t.Helper()
	_, err := io.WriteString(c, text)
	rig.Must(c.t, err)
}

// head is an answer whose body has not been read.
type head struct {
	status int
	header http.Header
	body   io.Reader
}

func (c rawCall) head() head {
	c.t.Helper()
	resp, err := http.ReadResponse(bufio.NewReader(c), nil) //nolint:bodyclose // the connection is closed instead
	rig.Must(c.t, err)
	if resp.StatusCode == http.StatusTooManyRequests && resp.Header.Get("Retry-After") == "" {
		c.t.Error("a 429 has no Retry-After")
	}
	return head{resp.StatusCode, resp.Header, resp.Body}
}

// readUntil reads the body until text has come, and returns all that came. "" reads to the end.
func (h head) readUntil(t *testing.T, text string) string {
	t.Helper()
	var seen strings.Builder
	for buffer := make([]byte, 64<<10); ; {
		n, err := h.body.Read(buffer)
		seen.Write(buffer[:n])
		if text == "" && err == io.EOF || text != "" && strings.Contains(seen.String(), text) {
			return seen.String()
		}
		if err != nil {
			t.Fatalf("waiting for %q after %.300q: %v", text, seen.String(), err)
		}
	}
}

// beginMany sends the same request n times at once.
func beginMany(t *testing.T, p *rig.Process, n int, request, credential string, headers ...string) []rawCall {
	t.Helper()
	calls := make([]rawCall, n)
	for i := range calls {
		calls[i] = begin(t, p, request, credential, headers...)
	}
	return calls
}

// countStatuses counts the calls' statuses, and leaves their bodies unread.
func countStatuses(calls []rawCall) map[int]int {
	statuses := map[int]int{}
	for _, c := range calls {
		statuses[c.head().status]++
	}
	return statuses
}

func hangUp(calls []rawCall) {
	for _, c := range calls {
		_ = c.Close()
	}
}

// signed returns a token for user with the further claims, valid for an hour.
func signed(t *testing.T, user string, claims jwt.MapClaims) string {
	t.Helper()
	all := jwt.MapClaims{"sub": user, "exp": time.Now().Add(time.Hour).Unix()}
	for name, value := range claims {
		all[name] = value
	}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, all).SignedString([]byte(tokenSecret))
	rig.Must(t, err)
	return token
}

// storeUsers makes users behind the API's back.
func storeUsers(t *testing.T, p *rig.Process, names ...string) {
	t.Helper()
	_, err := p.DB.Exec(t.Context(), "INSERT INTO users (name) SELECT unnest($1::text[])", names)
	rig.Must(t, err)
}

// followMany has reader follow n new authors.
func followMany(t *testing.T, p *rig.Process, reader string, n int) {
	t.Helper()
	for first := 0; first < n; first += 1000 {
		var follows []string
		for i := first; i < min(n, first+1000); i++ {
			follows = append(follows, fmt.Sprintf(`{"follower":%q,"author":"author %d"}`, reader, i))
		}
		p.Do("POST", "/v1/follows", `{"follows":[`+strings.Join(follows, ",")+`]}`)
	}
}

// postLarge has author publish n posts of the largest size, and returns their ids.
func postLarge(t *testing.T, p *rig.Process, author string, n int) (posts []string) {
	t.Helper()
	for range n {
		posts = append(posts, p.Post(author, strings.Repeat("x", store.MaxContentBytes)))
	}
	return posts
}

// batchOf is the body of a batch of n posts, each with size bytes of text.
func batchOf(t *testing.T, n, size int) string {
	t.Helper()
	post, err := json.Marshal(map[string]string{"author": "bulk", "body": strings.Repeat("x", size)})
	rig.Must(t, err)
	return `{"posts":[` + strings.Repeat(string(post)+",", n-1) + string(post) + `]}`
}
