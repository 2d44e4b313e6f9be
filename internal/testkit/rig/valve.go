package rig

import (
	"bytes"
	"net"
	"net/url"
	"sync/atomic"
)

// Valve is a way to a Rig's Redis that stops twice at each write: before Redis gets it, and before
// the client gets the reply. That lets a test act between the stages of a real rebuild.
type Valve struct {
	URL   string
	Stops chan chan<- bool // answer true to go on, or false to cut the connection
	ended <-chan struct{}
}

// Valve opens a Valve, whose clients give up on a reply after readTimeout.
func (r *Rig) Valve(readTimeout string) *Valve {
	t := r.t
	t.Helper()
	r.Manual().Join("nobody", "nobody") // Redis learns a rebuild's scripts, so that each is one write and not two
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { Must(t, listener.Close()) })
	address, err := url.Parse(r.Redis.URL())
	Must(t, err)
	address.Host, address.RawQuery = listener.Addr().String(), "read_timeout="+readTimeout
	v := &Valve{URL: address.String(), Stops: make(chan chan<- bool), ended: t.Context().Done()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := new(net.Dialer).DialContext(t.Context(), "tcp", r.Redis.Addr())
			if err != nil {
				_ = client.Close()
				continue
			}
			var writing atomic.Bool
			go v.relay(client, server, func(request []byte) bool {
				writing.Store(bytes.Contains(request, []byte("\r\nset\r\n")) || bytes.Contains(request, []byte("\r\neval")))
				return writing.Load()
			})
			go v.relay(server, client, func([]byte) bool { return writing.Swap(false) })
		}
	}()
	return v
}

// relay only half-closes, as a network does: what a client sent before giving up still arrives.
func (v *Valve) relay(from, to net.Conn, stopsAt func([]byte) bool) {
	defer func() { _ = to.(*net.TCPConn).CloseWrite() }()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || stopsAt(buffer[:n]) && !v.stop() {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (v *Valve) stop() (goOn bool) {
	answer := make(chan bool, 1)
	select {
	case v.Stops <- answer:
	case <-v.ended:
	}
	select {
	case goOn = <-answer:
	case <-v.ended:
	}
	return goOn
}

// During runs work, and asks atStop what to do at each stop that it makes.
func (v *Valve) During(work func() error, atStop func() (goOn bool)) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	var answer chan<- bool
	defer func() { // if atStop failed the test, cut the work short so that the valve can be used again
		for answer != nil {
			close(answer)
			select {
			case answer = <-v.Stops:
			case <-done: //nolint:errcheck // the test has already failed
				answer = nil
			}
		}
	}()
	for {
		select {
		case answer = <-v.Stops:
			answer <- atStop()
			answer = nil
		case err := <-done:
			return err
		}
	}
}
