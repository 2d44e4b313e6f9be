package ops_test

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

func TestErasureLeavesNoTraceInPostgresOrRedis(t *testing.T) {
	t.Parallel()
	const secret = "zz-secret" // in her id and in everything she wrote
	const her = secret + "-id"
	r := rig.New(t)
	p := r.Start(rig.All)
	p.Follow("bo", her, "project")
	p.Manual().Join("bo", her, "bo")
	for _, path := range rig.List(rig.User(her)+"/mutes/cy", rig.User(her)+"/blocks/di", "/v1/users/eve/mutes/"+her, "/v1/users/eve/blocks/"+her) {
		p.Do(http.MethodPut, path, "")
	}
	hers := p.Post(her, secret+" body", "external_id", secret+" key")
	p.Do(http.MethodPatch, "/v1/posts/"+hers, fmt.Sprintf(`{"data":{"k":%q}}`, secret))
	p.Do(http.MethodDelete, "/v1/posts/"+p.Post(her, secret, "external_id", secret+" deleted"), "")
	p.Post("project", secret+" as actor", "actor", her, "external_id", secret+" acted")
	p.Post(her, secret+" reply", "reply_to", p.Post("bo", "stays"))
	p.Post("bo", "reply", "reply_to", hers)
	p.Post("bo", "repost", "repost_of", hers)
	p.Do(http.MethodPut, rig.User(her)+"/home/marker", fmt.Sprintf(`{"sync_cursor":%q}`, p.Page(rig.User(her)+"/home").Sync))
	p.Drain()
	traces := func() (places []string) {
		for place, text := range p.Manual().Dump() {
			if strings.Contains(text, secret) || strings.Contains(text, hex.EncodeToString([]byte(secret))) {
				places = append(places, place)
			}
		}
		return places
	}
	rig.Equal(t, "the search finds her beforehand", len(traces()) >= 2, true)
	rig.Equal(t, "keys beforehand", len(r.TimelineKeys()), 4)

	p.Do(http.MethodDelete, rig.User(her), "")
	rig.Equal(t, "feed", p.Home("bo"), rig.List("stays"))
	testenv.Eventually(t, "the purge ends", func() bool { return p.Status().PendingErasures == 0 })
	rig.Equal(t, "traces", traces(), nil)
	rig.Equal(t, "keys", len(r.TimelineKeys()), 2)
}
