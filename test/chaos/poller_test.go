//go:build linux

package chaos

import (
	"fmt"
	"net/http"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/testkit/rig"
)

// poller is a client that loads a reader's first page and then follows their updates, on any API.
type poller struct {
	reader string
	steady bool // their edges never change, so they have no cause to be reset

	cursor       string // "" until the page is loaded
	loaded, last span   // the read of the page, and the latest read
	floor        ids.Post
	shown        map[ids.Post]bool
}

// poll brings the poller up to the present, unless a request fails.
func (l *load) poll(p *poller) {
	const pageLimit, updatesLimit = 20, 3 // few enough that some polls take several requests
	for more := true; more; {
		path := fmt.Sprintf("%s/home/updates?limit=%d&since=%s", rig.User(p.reader), updatesLimit, p.cursor)
		if p.cursor == "" {
			path = fmt.Sprintf("%s/home?limit=%d", rig.User(p.reader), pageLimit)
		}
		var page rig.Page
		a := l.try(http.MethodGet, path, "")
		if !a.into(&page) {
			return
		}
		var fault string
		if p.cursor == "" {
			fault = l.history.judgePage(p.reader, page, pageLimit, aboveAll, a.span)
			p.begin(page, a.span)
		} else {
			fault = l.history.judgeUpdates(p, page, a.span)
			l.announced.Add(int64(len(page.Items)))
		}
		l.compared.Add(1)
		if fault != "" {
			l.t.Errorf("%s (GET %s)", fault, path)
			return
		}
		more = page.More
	}
}

func (p *poller) begin(page rig.Page, read span) {
	p.cursor, p.loaded, p.last, p.floor, p.shown = page.Sync, read, read, floorOf(page), map[ids.Post]bool{}
	for _, item := range page.Items {
		p.shown[item.ID] = true
	}
}

// judgeUpdates moves the poller on, and says what is wrong with its updates, or is "".
func (h *history) judgeUpdates(p *poller, updates rig.Page, read span) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if updates.Reset {
		p.cursor = ""
		if p.steady && p.last.start.After(h.forkedAt) {
			return p.reader + " was reset for no reason"
		}
		return ""
	}
	p.cursor, p.last = updates.Sync, read
	if fault := h.surplus(p.reader, updates.Items, aboveAll, read); fault != "" {
		return fault
	}
	for _, item := range updates.Items {
		if p.shown[item.ID] || h.postOf(item).created.precedes(p.loaded) {
			return fmt.Sprintf("%s was told of post %s again", p.reader, item.ID)
		}
		p.shown[item.ID] = true
	}
	if updates.More {
		return ""
	}
	return h.missing(p.reader, nil, read, func(due *post) bool { return due.id >= p.floor && !due.imported && !p.shown[due.id] })
}
