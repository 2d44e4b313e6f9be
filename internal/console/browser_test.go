//go:build browser

package console_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/fanline/fanline/internal/testkit/rig"
)

func TestConsoleInABrowser(t *testing.T) {
	r := rig.New(t)
	p := r.Start(rig.API)
	p.Follow(markupUser, markupUser)
	for i := range 25 {
		p.Post(markupUser, fmt.Sprint("post ", i))
	}
	queueJob(t, p, markupUser)

	b := startBrowser(t)
	b.open(p, "/console/")
	b.awaitText("#health", "0 workers")
	b.awaitText("tbody", markupUser)
	b.await(`parseInt(document.querySelector("#depth b").innerText) > 0 && parseFloat(document.querySelector("#lag b").innerText) > 0`)

	b.fill("input", markupUser)
	b.click("form button")
	b.awaitText("#reader", markupUser+" is inactive")
	b.awaitText("li", markupBody)
	b.screenshot("markup")
	b.click("#older")
	b.await(`document.querySelectorAll("li").length === 26 && document.querySelector("#older").hidden`)
	b.await(`!window.ran && !document.querySelector("main img, main script, li b")`)
	expect(t, p.Call(http.MethodGet, rig.User(markupUser), ""), http.StatusOK, `"active":false`)

	for range 20 {
		p.Post(markupUser, "more")
	}
	r.Start(rig.Worker)
	b.awaitText("#health", "1 worker")
	b.await(`parseInt(document.querySelector("#deliveries b").innerText) > 0`)
	b.awaitText("#health", "0 posts pending")

	b.fill("input", "nobody")
	b.click("form button")
	b.awaitText("#reader", `"nobody" is unknown`)
	b.noErrors("user=nobody")

	r.Redis.Kill()
	b.awaitText("#health", "Redis down")
	p.Stop()
	b.awaitText("#trouble", "out of date")
	b.screenshot("outage")
}

func TestAsynqmonInABrowser(t *testing.T) {
	r := rig.New(t)
	p := r.Start(rig.API)
	post := queueJob(t, p, markupUser)

	b := startBrowser(t)
	b.open(p, "/asynqmon/")
	b.awaitText("table", "fanout-small")
	b.await(`!document.querySelector("thead").innerText.includes("Actions")`)
	b.screenshot("queues")

	b.open(p, "/asynqmon/queues/fanout-small?status=pending")
	b.awaitText("tbody", post)
	b.awaitText("tbody", "<img src=x onerror=")
	b.await(`!window.ran && !document.querySelector("tbody img")`)
	b.screenshot("jobs")
	b.noErrors("violates the following Content Security Policy directive") // its fonts and manifest

	r.Config.AsynqmonWritable = true
	p = r.Start(rig.API)
	b.open(p, "/asynqmon/queues/fanout-small?status=pending")
	b.awaitText("tbody", post)
	b.click(`tbody input[type=checkbox]`)
	b.click(`button[title=Delete]`)
	b.awaitText("body", "task deleted")
}
