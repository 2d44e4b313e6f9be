//go:build linux

package chaos

import (
	"bytes"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/testkit/rig"
)

// link is a TCP proxy: the network between the programs and one server.
type link struct {
	net.Listener
	target atomic.Pointer[string]
	delay  atomic.Int64 // of everything passed on, in each direction
	down   atomic.Bool  // new connections are closed at once
	conns  sync.Map     // each client's connection, to whether its bytes are being dropped

	rewrite atomic.Pointer[strings.Replacer] // of everything passed on
	// trap, while set, is text to watch for in what clients send to Postgres. The first pipeline
	// that holds it arrives without its closing Sync, and its session hears nothing more.
	trap    atomic.Pointer[string]
	stalled sync.Map // the server's end of each such session
}

func newLink(t *testing.T) *link {
	listener, err := net.Listen("tcp", freeAddr(t))
	rig.Must(t, err)
	l := &link{Listener: listener}
	t.Cleanup(func() { _ = l.Close(); l.cut() })
	go func() {
		for client, err := l.Accept(); err == nil; client, err = l.Accept() {
			go l.serve(client)
		}
	}()
	return l
}

func (l *link) lead(to string) { l.target.Store(&to) }

// cut closes every open connection.
func (l *link) cut() {
	for _, conns := range []*sync.Map{&l.conns, &l.stalled} {
		for conn := range conns.Range {
			_ = conn.(net.Conn).Close()
		}
	}
}

// forget leaves every open connection silent for good, as a firewall that lost its state does.
func (l *link) forget() {
	for _, dropped := range l.conns.Range {
		dropped.(*atomic.Bool).Store(true)
	}
}

func (l *link) serve(client net.Conn) {
	defer client.Close()
	dropped := new(atomic.Bool)
	l.conns.Store(client, dropped)
	defer l.conns.Delete(client)
	target := l.target.Load()
	if l.down.Load() || target == nil {
		return
	}
	if server, err := net.Dial("tcp", *target); err == nil {
		go l.pass(server, client, dropped)
		l.pass(client, server, dropped)
	}
}

func (l *link) pass(to, from net.Conn, dropped *atomic.Bool) {
	for buf := make([]byte, 64<<10); ; {
		n, err := from.Read(buf)
		if err != nil {
			_ = to.Close()
			return
		}
		time.Sleep(time.Duration(l.delay.Load()))
		data := buf[:n]
		if rewrite := l.rewrite.Load(); rewrite != nil {
			data = []byte(rewrite.Replace(string(data)))
		}
		if unsynced, trapped := l.spring(buf[:n]); trapped {
			l.stalled.Store(to, true)
			_, _ = to.Write(unsynced)
			return
		}
		if !dropped.Load() {
			_, _ = to.Write(data) // if it is broken, the opposite pass ends them both
		}
	}
}

// spring reports whether the bytes set off the trap, and returns them without their Sync.
func (l *link) spring(sent []byte) ([]byte, bool) {
	trap := l.trap.Load()
	unsynced, ends := bytes.CutSuffix(sent, []byte("S\x00\x00\x00\x04"))
	return unsynced, trap != nil && ends && bytes.Contains(sent, []byte(*trap)) && l.trap.CompareAndSwap(trap, nil)
}
