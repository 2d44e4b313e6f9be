package httpapi

import (
	"context"
	"net"
	"net/http"
)

// Listener accepts connections that can send a page in one system call. net/http sends the first
// 4 KB apart, and on a warm read the second call and wake-up cost more than the merge does.
// The server must also use ConnContext.
type Listener struct{ net.Listener }

// Accept implements net.Listener.
func (l Listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if tcp, ok := conn.(*net.TCPConn); ok {
		return &corkedConn{TCPConn: tcp}, nil
	}
	return conn, err
}

type connKey struct{}

// ConnContext lets handlers find their connection.
func ConnContext(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// corkedConn gathers writes while held is set. Only the request's goroutine writes.
type corkedConn struct {
	*net.TCPConn
	held *[]byte
}

func (c *corkedConn) Write(p []byte) (int, error) {
	if c.held == nil {
		return c.TCPConn.Write(p)
	}
	*c.held = append(*c.held, p...)
	return len(p), nil
}

// writeAtOnce sends a whole response of up to bufferBytes, whose Content-Length is set.
func writeAtOnce(ctx context.Context, w http.ResponseWriter, body []byte) {
	conn, ok := ctx.Value(connKey{}).(*corkedConn)
	if !ok {
		_, _ = w.Write(body) // fails only if the client has gone
		return
	}
	held, _ := buffers.Get().(*[]byte)
	defer buffers.Put(held)
	*held = (*held)[:0]
	conn.held = held
	_, _ = w.Write(body)                      // into held
	_ = http.NewResponseController(w).Flush() // likewise
	conn.held = nil
	if _, err := conn.Write(*held); err != nil {
		_ = conn.Close() // net/http believes that it was sent
	}
}
