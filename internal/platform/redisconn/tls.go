package redisconn

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"time"

	"github.com/redis/go-redis/v9"
)

type dialer = func(ctx context.Context, network, addr string) (net.Conn, error)

// nodeDialer dials the nodes of a Cluster or Sentinel set. A node's certificate may name that node,
// or the URL's host, as where a managed service gives all its nodes the same one. It returns nil,
// for the library's own dialer, if no certificates are to be checked.
func nodeDialer(base *tls.Config, dialTimeout time.Duration) dialer {
	if base == nil || base.InsecureSkipVerify {
		return nil
	}
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		host, _, err := net.SplitHostPort(addr)
		if err != nil {
			return nil, err
		}
		config := base.Clone()
		if net.ParseIP(host) == nil {
			config.ServerName = host
		}
		config.InsecureSkipVerify = true // the built-in check takes only one name; the next line replaces it
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return verifyChain(state.PeerCertificates, host, base.ServerName)
		}
		return redis.NewDialer(&redis.Options{TLSConfig: config, DialTimeout: dialTimeout})(ctx, network, addr)
	}
}

// verifyChain checks a server's certificates against the system's roots, for either host.
func verifyChain(chain []*x509.Certificate, nodeHost, urlHost string) error {
	leaf := chain[0] // a client's handshake fails without one
	opts := x509.VerifyOptions{Intermediates: x509.NewCertPool()}
	for _, cert := range chain[1:] {
		opts.Intermediates.AddCert(cert)
	}
	if _, err := leaf.Verify(opts); err != nil {
		return err
	}
	if leaf.VerifyHostname(urlHost) == nil {
		return nil
	}
	return leaf.VerifyHostname(nodeHost)
}
