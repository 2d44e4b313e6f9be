package model_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/redis/go-redis/v9"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/model"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// TestConcurrentFeedsMatchTheModel has every user act at once through two APIs, while workers and
// a scheduler run and the caches are disturbed. Each of rapid's checks is a round here. The seed
// fixes the choices but not the timing.
func TestConcurrentFeedsMatchTheModel(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for _, adaptive := range []bool{false, true} {
		t.Run(fmt.Sprint("adaptive=", adaptive), func(t *testing.T) {
			t.Parallel()
			seed := cmp.Or(flagValue(t, "rapid.seed"), rand.Uint64())
			t.Log("seed", seed)
			r := rig.New(t, rig.TinyCaps, func(c *config.Config) {
				c.Adaptive, c.TierDwell, c.LargeAbove, c.PullAbove, c.PushBelow = adaptive, 0, 3, 5, 5
				if adaptive { // QuickReturn is lowered only here, since a return past it ends at a time of its own
					c.Limits.AuthorsPerPass, c.Limits.QuickReturn, c.Limits.CatchUp, c.Limits.InFlight = 2, 2, 5, 1
				}
				c.QueueRedisURL = strings.TrimSuffix(c.RedisURL, "/0") + "/1" // out of reach of the flushes
			})
			f := &fleet{t: t, redis: r.RedisClient, rand: rand.New(rand.NewPCG(seed, 0)), world: model.New()}
			f.apis = []*rig.Process{r.Start(rig.API | rig.Worker), r.Start(rig.API | rig.Worker)}
			r.Start(rig.Scheduler)
			for range flagValue(t, "rapid.checks") {
				if f.round(); t.Failed() {
					return
				}
			}
		})
	}
}

func flagValue(t *testing.T, name string) uint64 {
	t.Helper()
	n, err := strconv.ParseUint(flag.Lookup(name).Value.String(), 10, 64)
	rig.Must(t, err)
	return n
}

// The model hears of a round's writes once it is over. Their order within a phase does not matter
// between users, since each changes only what is their own and refers only to earlier rounds.
const (
	addPhase = iota
	changePhase
	blockPhase
	erasePhase
)

const watcher = "watcher"

type effect struct {
	phase int
	apply func()
}

type fleet struct {
	t     *testing.T
	redis *redis.Client
	apis  []*rig.Process
	rand  *rand.Rand
	world *model.World // unchanged during a round
	posts []model.Post // the latest, from earlier rounds

	mu      sync.Mutex
	effects []effect
	deleted []int64 // in the order acknowledged
}

func (f *fleet) later(phase int, apply func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.effects = append(f.effects, effect{phase, apply})
}

func (f *fleet) actor(name string) *actor {
	return &actor{fleet: f, name: name, rand: rand.New(rand.NewPCG(f.rand.Uint64(), 0)), shunned: map[string]bool{}}
}

func (f *fleet) round() {
	for _, user := range users {
		f.apis[0].Follow(watcher, user)
		rig.Must(f.t, f.world.Follow(watcher, user))
		blocked := users[f.rand.IntN(len(users))]
		f.apis[0].Do(http.MethodDelete, rig.User(user)+"/blocks/"+blocked, "")
		f.world.Unblock(user, blocked)
	}
	cast := slices.Clone(users)
	var actors, background sync.WaitGroup
	if leaver := f.rand.IntN(5 * len(users)); leaver < len(users) { // nobody names them meanwhile, which would make a new user
		cast = slices.Delete(cast, leaver, leaver+1)
		actors.Go(func() {
			f.apis[0].Do(http.MethodDelete, rig.User(users[leaver]), "")
			f.later(erasePhase, func() { f.world.Erase(users[leaver]) })
		})
	}
	for _, name := range cast {
		a := f.actor(name)
		actors.Go(func() {
			for range 12 {
				a.act(cast)
			}
		})
	}
	over := make(chan struct{})
	var seen map[int64]bool
	w, d := f.actor(watcher), f.actor("")
	background.Go(func() { seen = w.watch(over) })
	background.Go(func() { d.disturb(over) })
	actors.Wait()
	close(over)
	background.Wait()

	slices.SortStableFunc(f.effects, func(a, b effect) int { return a.phase - b.phase })
	for _, e := range f.effects {
		e.apply()
	}
	f.effects, f.posts = nil, f.posts[max(0, len(f.posts)-30):]
	for _, reader := range append(cast, watcher) {
		var got []entry
		for _, d := range f.actor(reader).walk(0) {
			got = append(got, d.entry())
		}
		rig.Equal(f.t, reader+"'s feed", got, defined(f.world, f.world.Home(reader)))
	}
	f.apis[0].Drain()
	for _, reader := range append(cast, watcher) { // a read that merges can hide a lost delivery
		verdict, err := f.apis[0].Ops.Verify(f.t.Context(), reader)
		rig.Must(f.t, err)
		rig.Equal(f.t, fmt.Sprintf("%s's timeline is wrong: %+v", reader, verdict), verdict.Wrong(), false)
	}
	for _, p := range f.world.Home(watcher) {
		if since := slices.ContainsFunc(f.posts, func(q model.Post) bool { return q.ID == p.ID }); since && p.RepostOf == 0 && !seen[p.ID] {
			f.t.Errorf("neither a page nor an update carried %+v", p)
		}
	}
}

// actor is one user during one round.
type actor struct {
	*fleet
	name    string
	rand    *rand.Rand
	shunned map[string]bool // unfollowed in this round
}

func (a *actor) api() *rig.Process { return a.apis[a.rand.IntN(len(a.apis))] }

func (a *actor) act(cast []string) {
	other := cast[a.rand.IntN(len(cast))]
	var old model.Post
	if len(a.posts) > 0 {
		old = a.posts[a.rand.IntN(len(a.posts))]
	}
	edge := func(method, relation string) int {
		return a.api().Call(method, rig.User(a.name)+"/"+relation+"/"+other, "").Status
	}
	change := func(method, relation string, phase int, apply func(string, string)) {
		if other != a.name {
			rig.Equal(a.t, method+" "+relation, edge(method, relation), http.StatusNoContent)
			a.later(phase, func() { apply(a.name, other) })
		}
	}
	switch n := a.rand.IntN(40); {
	case n < 10:
		a.publish(model.Post{})
	case n < 11:
		a.publish(model.Post{Actor: other})
	case n < 13:
		a.publish(model.Post{ReplyTo: old.ID})
	case n < 16:
		a.publish(model.Post{RepostOf: old.ID})
	case n < 20:
		a.revise(n < 18)
	case n < 25:
		if status := edge(http.MethodPut, "following"); status != http.StatusConflict {
			rig.Equal(a.t, "follow", status, http.StatusNoContent)
			delete(a.shunned, other)
			a.later(changePhase, func() { rig.Must(a.t, a.world.Follow(a.name, other)) })
		}
	case n < 26:
		change(http.MethodDelete, "following", changePhase, a.world.Unfollow)
		a.shunned[other] = other != a.name
	case n < 27:
		change(http.MethodPut, "mutes", changePhase, a.world.Mute)
	case n < 30:
		change(http.MethodDelete, "mutes", changePhase, a.world.Unmute)
	case n < 31 && a.rand.IntN(3) == 0:
		change(http.MethodPut, "blocks", blockPhase, a.world.Block)
	default:
		a.walk(3)
	}
}

func (a *actor) publish(p model.Post) {
	if p.Author, p.Body = a.name, fmt.Sprint(a.rand.Uint32()); a.world.Check(p) != nil {
		return
	}
	request, err := json.Marshal(struct {
		Author   string `json:"author"`
		Body     string `json:"body"`
		Actor    string `json:"actor,omitzero"`
		ReplyTo  int64  `json:"reply_to,string,omitzero"`
		RepostOf int64  `json:"repost_of,string,omitzero"`
	}{p.Author, p.Body, p.Actor, p.ReplyTo, p.RepostOf})
	rig.Must(a.t, err)
	resp := a.api().Call(http.MethodPost, "/v1/posts", string(request))
	if p.RepostOf != 0 && resp.Status == http.StatusOK || p.ReplyTo+p.RepostOf != 0 && (resp.Status == http.StatusUnprocessableEntity || resp.Status == http.StatusConflict) {
		return // reposted already, deleted or blocked in this round
	}
	rig.Equal(a.t, resp.Body, resp.Status, http.StatusCreated)
	var made document
	rig.Must(a.t, json.Unmarshal([]byte(resp.Body), &made))
	if p.ReplyTo+p.RepostOf == 0 && p.Actor == "" { // the watcher follows everyone, and hides no one
		if !slices.ContainsFunc(a.api().Page(rig.User(watcher)+"/home?limit=200").Items, func(d store.Document) bool { return d.ID == made.ID }) {
			a.t.Errorf("the next read lacks %+v", made.entry())
		}
	}
	p.ID, p.CreatedAt = int64(made.ID), made.CreatedAt
	a.later(addPhase, func() { rig.Must(a.t, a.world.Add(p)); a.posts = append(a.posts, p) })
}

// revise deletes or edits one of the actor's own posts.
func (a *actor) revise(remove bool) {
	own := slices.DeleteFunc(slices.Clone(a.posts), func(p model.Post) bool { return p.Author != a.name })
	if len(own) == 0 {
		return
	}
	id, body := own[a.rand.IntN(len(own))].ID, fmt.Sprint("edit ", a.rand.Uint32())
	path := fmt.Sprint("/v1/posts/", id)
	if remove {
		a.api().Do(http.MethodDelete, path, "")
		a.later(changePhase, func() { a.world.Delete(id) })
		a.mu.Lock()
		defer a.mu.Unlock()
		a.deleted = append(a.deleted, id)
	} else if resp := a.api().Call(http.MethodPatch, path, fmt.Sprintf(`{"body":%q}`, body)); resp.Status != http.StatusNotFound {
		rig.Equal(a.t, resp.Body, resp.Status, http.StatusOK)
		a.later(changePhase, func() { _ = a.world.Edit(id, body) }) // its original may have gone since
	}
}

// walk reads so many pages, or all for 0, and checks what must hold even while others write.
func (a *actor) walk(pages int) (all []document) {
	a.mu.Lock()
	deleted := a.deleted
	a.mu.Unlock()
	for cursor, n := "", 1; ; n++ {
		limit := min(200, 1+a.rand.IntN(3*n*n))
		page := rig.Into[struct {
			Items []document `json:"items"`
			Next  string     `json:"next_cursor"`
		}](a.api(), http.MethodGet, fmt.Sprintf("%s/home?limit=%d&cursor=%s", rig.User(a.name), limit, cursor), "")
		for _, d := range page.Items {
			if a.shunned[d.Author] || slices.Contains(deleted, int64(d.ID)) || slices.Contains(deleted, int64(d.RepostOf)) {
				a.t.Errorf("%s sees %+v after an acknowledged unfollow or delete", a.name, d.entry())
			}
			if len(all) > 0 && d.ID >= all[len(all)-1].ID {
				a.t.Errorf("%s sees %+v twice or out of order", a.name, d.entry())
			}
			all = append(all, d)
		}
		if cursor = page.Next; cursor != "" && len(page.Items) != limit {
			a.t.Errorf("%s has a page of %d with a limit of %d, and more to come", a.name, len(page.Items), limit)
		}
		if cursor == "" || n == pages {
			return all
		}
	}
}

// watch loads the feed and polls until the round is over, and returns every id that it was sent.
func (a *actor) watch(over <-chan struct{}) map[int64]bool {
	seen, home := map[int64]bool{}, rig.User(a.name)+"/home"
	sinceLoad := map[ids.Post]bool{}
	for page, last := (rig.Page{Reset: true}), false; !last || page.More || page.Reset; {
		select {
		case <-over:
			last = true
		case <-time.After(10 * time.Millisecond):
		}
		if page.Reset {
			page = a.api().Page(home + "?limit=200")
			clear(sinceLoad)
		} else {
			page = a.api().Page(home + "/updates?limit=3&since=" + page.Sync)
		}
		for _, item := range page.Items {
			if sinceLoad[item.ID] {
				a.t.Errorf("updates repeat %q", item.Body)
			}
			seen[int64(item.ID)], sinceLoad[item.ID] = true, true
		}
	}
	return seen
}

// disturb does what must change no feed, until the round is over.
func (a *actor) disturb(over <-chan struct{}) {
	h := a.apis[0].Manual()
	for {
		select {
		case <-over:
			return
		case <-time.After(20 * time.Millisecond):
		}
		user, other := users[a.rand.IntN(len(users))], users[a.rand.IntN(len(users))]
		switch a.rand.IntN(10) {
		case 0, 1, 2:
			h.SetTier(user, []graph.Tier{graph.Push, graph.Pull}[a.rand.IntN(2)], 0)
		case 3, 4:
			h.Flip(user, other, a.rand.IntN(2) == 0)
		case 5:
			h.Meter.Count(h.Number(user), 0, 5000)
			h.Meter.Count(h.Number(other), 5000, 0)
		case 6:
			h.Lapse(user)
		case 7, 8:
			rig.Must(a.t, h.Timelines.Drop(h.Ctx, graph.HomeOf(h.Number(user))))
		case 9:
			rig.Must(a.t, a.redis.FlushDB(h.Ctx).Err())
		}
	}
}
