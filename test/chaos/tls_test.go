//go:build linux

package chaos

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// certificate is self-signed, for one host.
type certificate struct {
	pem           []byte
	path, keyPath string
}

func writeFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	rig.Must(t, os.WriteFile(path, content, 0o600))
	return path
}

func writeCertificate(t *testing.T, host string) certificate {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: rand.Text()}, NotAfter: time.Now().Add(time.Hour), DNSNames: []string{host}}
	if ip := net.ParseIP(host); ip != nil {
		template.DNSNames, template.IPAddresses = nil, []net.IP{ip}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rig.Must(t, err)
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	rig.Must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	rig.Must(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	return certificate{certPEM, writeFile(t, certPEM), writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))}
}

// writeRoots makes a file that trusts the certificates.
func writeRoots(t *testing.T, certs ...certificate) string {
	var all []byte
	for _, cert := range certs {
		all = append(all, cert.pem...)
	}
	return writeFile(t, all)
}

func startTLSNode(t *testing.T, cert certificate, roots string, args ...string) (n *node, tlsPort string) {
	tlsPort = port(freeAddr(t))
	return startNode(t, nil, append(args, "--tls-port", tlsPort, "--tls-cert-file", cert.path, "--tls-key-file", cert.keyPath,
		"--tls-ca-cert-file", roots, "--tls-auth-clients", "no")...), tlsPort
}

// The URLs name localhost, and the nodes announce 127.0.0.1.
func TestEachNodesCertificateNamesItOrTheURLsHost(t *testing.T) {
	t.Parallel()
	forURL, forNode := writeCertificate(t, "localhost"), writeCertificate(t, "127.0.0.1")
	forAnother, untrusted := writeCertificate(t, "another.test"), writeCertificate(t, "127.0.0.1")
	trusted, all := writeRoots(t, forURL, forNode, forAnother), writeRoots(t, forURL, forNode, forAnother, untrusted)

	// Each returns its URL, and a node that the URL does not name.
	topologies := map[string]func(*testing.T) (string, *node){
		"Cluster": func(t *testing.T) (string, *node) {
			firstBus := port(freeAddr(t))
			clustered := []string{"--cluster-enabled", "yes", "--tls-cluster", "yes", "--cluster-port"}
			first, firstPort := startTLSNode(t, forURL, all, append(clustered, firstBus)...)
			second, _ := startTLSNode(t, forNode, all, append(clustered, port(freeAddr(t)))...)
			first.do("CLUSTER", "ADDSLOTSRANGE", 0, 8191)
			second.do("CLUSTER", "ADDSLOTSRANGE", 8192, 16383)
			second.do("CLUSTER", "MEET", "127.0.0.1", firstPort, firstBus)
			testenv.Eventually(t, "the Cluster is up", func() bool {
				return first.says("cluster_state:ok", "CLUSTER", "INFO") && second.says("cluster_state:ok", "CLUSTER", "INFO")
			})
			return "rediss://:" + redisPassword + "@localhost:" + firstPort, second
		},
		"Sentinel": func(t *testing.T) (string, *node) {
			primary, primaryPort := startTLSNode(t, forNode, all)
			sentinel, sentinelPort := startTLSNode(t, forURL, all, "--sentinel", "--tls-replication", "yes")
			sentinel.do("SENTINEL", "MONITOR", "feeds", "127.0.0.1", primaryPort, 1)
			sentinel.do("SENTINEL", "SET", "feeds", "auth-pass", redisPassword)
			return "rediss://:" + redisPassword + "@localhost:" + sentinelPort + "?master_name=feeds&password=" + redisPassword, primary
		},
	}
	for name, start := range topologies {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			redisURL, n := start(t)
			env := settings(testenv.Postgres(t), redisURL, "SSL_CERT_FILE="+trusted)
			startFleet(t, nil, env)
			for _, c := range []struct {
				cert certificate
				want string
			}{
				{forNode, "Redis: up"},
				{forURL, "Redis: up"},
				{forAnother, "x509: cannot validate certificate for 127.0.0.1"},
				{untrusted, "x509: certificate signed by unknown authority"},
			} {
				n.do("CONFIG", "SET", "tls-cert-file", c.cert.path, "tls-key-file", c.cert.keyPath)
				if status := redisStatus(env); !strings.Contains(status, c.want) {
					t.Errorf("got %q, want %q", status, c.want)
				}
			}
		})
	}
}
