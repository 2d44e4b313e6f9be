//go:build browser

package console_test

import (
	"bytes"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// browser is a headless Chromium, driven over WebDriver.
type browser struct {
	t       *testing.T
	session string
}

type object = map[string]any

func startBrowser(t *testing.T) browser {
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	rig.Must(t, err)
	addr := free.Addr().String()
	_, port, _ := net.SplitHostPort(addr)
	rig.Must(t, free.Close())
	driver := exec.Command("chromedriver", "--port="+port)
	if err := driver.Start(); err != nil {
		t.Fatalf("%v; on Debian, install chromium-driver", err)
	}
	t.Cleanup(func() { _, _ = driver.Process.Kill(), driver.Wait() })
	testenv.Eventually(t, "chromedriver listens", func() bool {
		conn, err := net.Dial("tcp", addr)
		return err == nil && conn.Close() == nil
	})

	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--hide-scrollbars", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--window-size=1280,1000",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	b := browser{t, "http://" + addr + "/session"}
	b.session += "/" + drive[struct {
		ID string `json:"sessionId"`
	}](b, http.MethodPost, "", object{"capabilities": object{"alwaysMatch": object{"goog:chromeOptions": object{"args": args}}}}).ID
	t.Cleanup(func() { drive[jsontext.Value](b, http.MethodDelete, "", nil) })
	return b
}

func drive[T any](b browser, method, path string, arguments object) T {
	b.t.Helper()
	body, err := json.Marshal(arguments)
	rig.Must(b.t, err)
	req, err := http.NewRequest(method, b.session+path, bytes.NewReader(body))
	rig.Must(b.t, err)
	resp, err := http.DefaultClient.Do(req)
	rig.Must(b.t, err)
	defer resp.Body.Close()
	var answer struct {
		Value jsontext.Value `json:"value"`
	}
	rig.Must(b.t, json.UnmarshalRead(resp.Body, &answer))
	if resp.StatusCode != http.StatusOK {
		b.t.Fatalf("%s: %s", path, answer.Value)
	}
	var value T
	rig.Must(b.t, json.Unmarshal(answer.Value, &value))
	return value
}

func (b browser) do(path string, arguments object) {
	drive[jsontext.Value](b, http.MethodPost, path, arguments)
}

func (b browser) open(p *rig.Process, path string) {
	b.do("/url", object{"url": strings.Replace(p.URL, "//", "//anyone:"+rig.Key+"@", 1) + path})
}

func (b browser) element(selector string) string {
	found := drive[map[string]string](b, http.MethodPost, "/element", object{"using": "css selector", "value": selector})
	return "/element/" + found["element-6066-11e4-a52e-4f735466cecf"]
}

func (b browser) click(selector string) { b.do(b.element(selector)+"/click", nil) }

func (b browser) fill(selector, text string) {
	input := b.element(selector)
	b.do(input+"/clear", nil)
	b.do(input+"/value", object{"text": text})
}

// await waits for a JavaScript condition, which may use arguments[0] and up.
func (b browser) await(condition string, args ...string) {
	b.t.Helper()
	testenv.Eventually(b.t, condition+" "+strings.Join(args, " "), func() bool {
		return drive[bool](b, http.MethodPost, "/execute/sync", object{"script": "return Boolean(" + condition + ")", "args": args})
	})
}

func (b browser) awaitText(selector, text string) {
	b.t.Helper()
	b.await("document.querySelector(arguments[0])?.innerText.includes(arguments[1])", selector, text)
}

// noErrors fails on whatever the browser has logged as an error, unless it mentions what is excused.
func (b browser) noErrors(excused string) {
	b.t.Helper()
	for _, entry := range drive[[]struct {
		Level   string `json:"level"`
		Message string `json:"message"`
	}](b, http.MethodPost, "/se/log", object{"type": "browser"}) {
		if entry.Level == "SEVERE" && !strings.Contains(entry.Message, excused) {
			b.t.Error(entry.Message)
		}
	}
}

// screenshot is kept when the tests run with -artifacts.
func (b browser) screenshot(name string) {
	png := drive[[]byte](b, http.MethodGet, "/screenshot", nil)
	rig.Must(b.t, os.WriteFile(filepath.Join(b.t.ArtifactDir(), name+".png"), png, 0o600))
}
