package console_test

import (
	"encoding/base64"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/fanline/fanline/internal/dev/localdb"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	markupUser = `<img src=x onerror="window.ran=1">`
	markupBody = `</p><script>window.ran=1</script><b>bold</b> &amp;`
	smallQueue = "/asynqmon/api/queues/fanout-small"
)

func basic(password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte("anyone:"+password))
}

// signedIn makes a request as a browser that has been given the key would.
func signedIn(p *rig.Process, method, path string, headers ...string) rig.Response {
	return p.Call(method, path, "", append(headers, "Authorization", basic(rig.Key))...)
}

func expect(t *testing.T, resp rig.Response, status int, phrases ...string) {
	t.Helper()
	if resp.Status != status {
		t.Errorf("got %d, want %d: %s", resp.Status, status, resp.Body)
	}
	for _, phrase := range phrases {
		if !strings.Contains(resp.Body, phrase) {
			t.Errorf("%q is not in %s", phrase, resp.Body)
		}
	}
}

// queueJob leaves a job of the author's waiting for a worker.
func queueJob(t *testing.T, p *rig.Process, author string) (post string) {
	p.Follow("reader", author)
	p.Home("reader")
	post = p.Post(author, markupBody)
	testenv.Eventually(t, "a job is queued", func() bool {
		return strings.Contains(signedIn(p, http.MethodGet, smallQueue+"/pending_tasks").Body, post)
	})
	return post
}

func TestPagesNeedAKeyAndRefuseFraming(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	p.Follow("me", "ana")
	for _, path := range []string{"/console", "/console/console.js", "/console/status", "/console/feed?user=me", "/asynqmon/", "/asynqmon/api/servers"} {
		for _, credentials := range []string{"", basic(""), basic(rig.Key + "x"), "Bearer " + rig.Key} {
			resp := p.Call(http.MethodGet, path, "", "Authorization", credentials)
			if resp.Status != http.StatusUnauthorized || !strings.HasPrefix(resp.Header.Get("WWW-Authenticate"), "Basic ") {
				t.Errorf("%s with %q: %d, %v", path, credentials, resp.Status, resp.Header)
			}
		}
		resp := signedIn(p, http.MethodGet, path)
		if resp.Status != http.StatusOK || !strings.Contains(resp.Header.Get("Content-Security-Policy"), "frame-ancestors 'none'") {
			t.Errorf("%s: %d, %v", path, resp.Status, resp.Header)
		}
	}
	// What a browser remembers for the pages does not open the API.
	expect(t, signedIn(p, http.MethodDelete, rig.User("me")), http.StatusUnauthorized)
}

func TestAsynqmonWritesOnlyIfAllowedAndFromItsOwnPage(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	p := r.Start(rig.API)
	queueJob(t, p, "ana")
	expect(t, signedIn(p, http.MethodPost, smallQueue+":pause"), http.StatusMethodNotAllowed)
	expect(t, signedIn(p, http.MethodDelete, smallQueue+"/pending_tasks:delete_all"), http.StatusMethodNotAllowed)

	r.Config.AsynqmonWritable = true
	p = r.Start(rig.API)
	expect(t, signedIn(p, http.MethodPost, smallQueue+":pause", "Sec-Fetch-Site", "cross-site"), http.StatusForbidden)
	expect(t, signedIn(p, http.MethodPost, smallQueue+":pause", "Sec-Fetch-Site", "same-site"), http.StatusForbidden)
	expect(t, signedIn(p, http.MethodPost, smallQueue+":pause", "Origin", "https://other.example"), http.StatusForbidden)
	expect(t, signedIn(p, http.MethodGet, "/console/status"), http.StatusOK, `"paused_queues":[]`)
	expect(t, signedIn(p, http.MethodPost, smallQueue+":pause", "Sec-Fetch-Site", "same-origin"), http.StatusNoContent)
	expect(t, signedIn(p, http.MethodGet, "/console/status"), http.StatusOK, `"paused_queues":["fanout-small"]`)

	p.Stop()
	rig.Must(t, p.QueueRedis.Ping(t.Context()).Err()) // it is the System's to close
}

func TestAsynqmonReadsJobsOnEveryTopology(t *testing.T) {
	connect := func(t *testing.T, server *localdb.Redis) *redis.Client {
		client := redis.NewClient(&redis.Options{Addr: server.Addr(), Password: server.Password()})
		t.Cleanup(func() { _ = client.Close() })
		return client
	}
	for name, start := range map[string]func(*testing.T) string{
		"standalone": func(t *testing.T) string { return testenv.Redis(t).URL() },
		"sentinel": func(t *testing.T) string {
			primary, sentinel := testenv.Redis(t), testenv.Redis(t, "--sentinel")
			host, port, _ := net.SplitHostPort(primary.Addr())
			client := connect(t, sentinel)
			rig.Must(t, client.Do(t.Context(), "SENTINEL", "MONITOR", "queues", host, port, 1).Err())
			rig.Must(t, client.Do(t.Context(), "SENTINEL", "SET", "queues", "auth-pass", primary.Password()).Err())
			return sentinel.URL() + "?master_name=queues&password=" + url.QueryEscape(primary.Password())
		},
		"cluster": func(t *testing.T) string {
			free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
			rig.Must(t, err)
			_, busPort, _ := net.SplitHostPort(free.Addr().String())
			rig.Must(t, free.Close())
			node := testenv.Redis(t, "--cluster-enabled", "yes", "--cluster-port", busPort, "--cluster-announce-ip", "127.0.0.1")
			client := connect(t, node)
			rig.Must(t, client.Do(t.Context(), "CLUSTER", "ADDSLOTSRANGE", 0, 16383).Err())
			testenv.Eventually(t, "the cluster is up", func() bool { return strings.Contains(client.ClusterInfo(t.Context()).Val(), "state:ok") })
			return node.URL()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := rig.New(t, func(c *config.Config) { c.QueueRedisURL = start(t) }).Start(rig.API)
			post := queueJob(t, p, "zoë")
			expect(t, signedIn(p, http.MethodGet, smallQueue+"/pending_tasks"), http.StatusOK, `\"author\":\"zoë\",\"posts\":[\"`+post+`\"]`)
			expect(t, signedIn(p, http.MethodGet, "/asynqmon/api/queues"), http.StatusOK, `"pending":1`)
			expect(t, signedIn(p, http.MethodGet, "/asynqmon/api/redis_info"), http.StatusOK)
			expect(t, signedIn(p, http.MethodGet, "/console/status"), http.StatusOK, `"queue_redis_up":true`)
		})
	}
}

func TestLookingAtAFeedLeavesItsReaderInactive(t *testing.T) {
	t.Parallel()
	p := rig.New(t).Start(rig.API)
	p.Follow("team/42", "ana")
	p.Post("ana", "hello")
	expect(t, signedIn(p, http.MethodGet, "/console/feed?user=team%2F42"), http.StatusOK, `"body":"hello"`)
	expect(t, p.Call(http.MethodGet, rig.User("team/42"), ""), http.StatusOK, `"active":false`)
	expect(t, signedIn(p, http.MethodGet, "/console/feed?user=nobody"), http.StatusNotFound, "unknown")
	expect(t, signedIn(p, http.MethodGet, "/console/feed?user=%00"), http.StatusBadRequest, "control")
	expect(t, signedIn(p, http.MethodGet, "/console/feed?user=ana&cursor=x"), http.StatusBadRequest, "cursor")
}
