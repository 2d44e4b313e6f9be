package feed_test

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// dump returns the text of every table and every Redis key, by name.
func dump(t *testing.T, r *rig.Rig, p *rig.Process) map[string]string {
	t.Helper()
	ctx, all := t.Context(), map[string]string{}
	tables, err := pg.Column[string](ctx, p.DB, "SELECT tablename FROM pg_tables WHERE schemaname = current_schema")
	must(t, err)
	for _, table := range tables {
		rows, err := pg.Column[string](ctx, p.DB, "SELECT r::text FROM "+table+" r")
		must(t, err)
		all[table] = strings.Join(rows, "\n")
	}
	rdb := redisOf(t, r)
	must(t, rdb.ConfigSet(ctx, "rdbcompression", "no").Err()) // so that DUMP shows strings as they are
	keys, err := rdb.Keys(ctx, "*").Result()
	must(t, err)
	for _, key := range keys {
		all[key] = key + rdb.Dump(ctx, key).Val()
	}
	return all
}

func TestErasureLeavesNoTraceInPostgresOrRedis(t *testing.T) {
	t.Parallel()
	const secret = "zz-secret" // in her id and in everything she wrote
	const her = secret + "-id"
	r := rig.New(t)
	p := r.Start(rig.All)
	p.Follow("bo", her, "project")
	join(p, "bo", her, "bo")
	for _, path := range list(rig.User(her)+"/mutes/cy", rig.User(her)+"/blocks/di", "/v1/users/eve/mutes/"+her, "/v1/users/eve/blocks/"+her) {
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
		for place, text := range dump(t, r, p) {
			if strings.Contains(text, secret) || strings.Contains(text, hex.EncodeToString([]byte(secret))) {
				places = append(places, place)
			}
		}
		return places
	}
	equal(t, "the search finds her beforehand", len(traces()) >= 2, true)
	equal(t, "keys beforehand", len(timelineKeys(t, r)), 4)

	p.Do(http.MethodDelete, rig.User(her), "")
	equal(t, "feed", p.Home("bo"), list("stays"))
	testenv.Eventually(t, "the purge ends", func() bool { return p.Status().PendingErasures == 0 })
	equal(t, "traces", traces(), nil)
	equal(t, "keys", len(timelineKeys(t, r)), 2)
}
