package model_test

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/model"
	"github.com/fanline/fanline/internal/testkit/rig"
)

// Steps that make timelines cold weigh little, because a rebuild mends whatever was wrong.
var simpleSteps = []step{
	{"post", 16, func(m *machine) { m.post(m.user("author")) }},
	{"reply or repost", 10, (*machine).refer},
	{"edit", 3, (*machine).edit},
	{"delete", 4, (*machine).remove},
	{"follow", 4, (*machine).follow},
	{"unfollow, mute or block", 5, (*machine).relate},
	{"erase", 1, (*machine).erase},
	{"import", 2, (*machine).importOne},

	{"dispatch", 8, func(m *machine) { m.queued = append(m.queued, m.pod().Dispatch()...) }},
	{"deliver one", 8, (*machine).deliverOne},
	{"deliver again", 3, (*machine).deliverAgain},
	{"drain", 5, (*machine).drain},
	{"read progress", 8, func(m *machine) { rig.Must(m.t, m.pod().Cache.ReadProgress(m.ctx)) }},
	{"checkpoint", 3, (*machine).checkpoint},

	{"lapse", 2, func(m *machine) { m.pod().Lapse(m.user("reader")) }},
	{"tier", 4, func(m *machine) {
		m.pod().SetTier(m.user("author"), pick(m, "tier", graph.Pull, graph.Push), pick(m, "hold", 0, time.Hour))
	}},
	{"flip", 3, func(m *machine) { m.pod().Flip(m.user("reader"), m.user("author"), pick(m, "push", false, true)) }},
	{"duties", 3, (*machine).duties},
	{"evict", 3, func(m *machine) { m.evict(m.user("reader"), pick(m, "keys", rig.Entries, rig.View, rig.Whole)) }},
	{"lose caches", 1, (*machine).loseCaches},

	{"read", 20, func(m *machine) { m.read(m.user("reader")) }},
	{"load", 3, func(m *machine) { m.load(m.user("reader")) }},
	{"poll", 6, func(m *machine) { m.poll(m.user("reader")) }},
}

var everyStep = append([]step{
	{"slow rebuild", 6, (*machine).slowRebuild},
	{"spell in the pull tier", 3, (*machine).pullSpell},
	{"save Redis", 1, func(m *machine) { m.rig.SaveRedis() }},
	{"lose deliveries", 2, (*machine).loseDeliveries},
	{"restart Redis", 1, (*machine).restartRedis},
	{"audit", 2, (*machine).audit},
}, simpleSteps...)

func (m *machine) body() string {
	m.bodies++
	return fmt.Sprint("#", m.bodies)
}

// earlier picks a post, live or not, most often a recent one.
func (m *machine) earlier(label string) model.Post {
	from := m.posts[max(0, len(m.posts)-pick(m, "among the last", 4, len(m.posts))):]
	bodies := make([]string, len(from))
	for i, p := range from {
		bodies[i] = p.Body
	}
	return from[slices.Index(bodies, pick(m, label, bodies...))]
}

func (m *machine) post(author string) { m.publish(model.Post{Author: author}) }

func (m *machine) refer() {
	p := model.Post{Author: m.user("author")}
	switch {
	case len(m.posts) == 0:
	case pick(m, "repost", false, true, true):
		p.RepostOf = m.earlier("of").ID
	default:
		p.ReplyTo = m.earlier("to").ID
	}
	m.publish(p)
}

// publish sometimes adds an actor, and sometimes backdates the post to another's time or just before.
func (m *machine) publish(p model.Post) {
	p.Body = m.body()
	switch pick(m, p.Body+" has", "", "", "", "", "an actor", "a date") {
	case "an actor":
		p.Actor = m.user("actor")
	case "a date":
		if len(m.posts) > 0 {
			p.CreatedAt = m.earlier("dated as").CreatedAt.Add(pick(m, "offset", 0, -time.Microsecond, -time.Hour))
		}
		if original, _ := m.world.Post(p.RepostOf); p.CreatedAt.Before(original.CreatedAt) {
			p.CreatedAt = original.CreatedAt
		}
	}
	m.commit(p)
}

// commit publishes p as it is, and holds the outcome to the model.
func (m *machine) commit(p model.Post) {
	backdated := !p.CreatedAt.IsZero()
	receipts, err := m.pod().Publish.Create(m.ctx, store.Draft{
		Author: p.Author, Actor: p.Actor, Body: p.Body, CreatedAt: p.CreatedAt, ReplyTo: ids.Post(p.ReplyTo), RepostOf: ids.Post(p.RepostOf),
	})
	refusal := m.world.Check(p)
	if errors.Is(refusal, model.ErrMissing) {
		rig.Equal(m.t, "a reference to a missing post is refused", fault.Is(err, fault.Invalid), true)
		return
	}
	if errors.Is(refusal, model.ErrBlocked) {
		rig.Equal(m.t, "a reference across a block is refused", fault.Is(err, fault.Conflict), true)
		return
	}
	rig.Must(m.t, err)
	if rig.Equal(m.t, "created", receipts[0].Receipt.Created, refusal == nil); refusal != nil {
		return
	}
	if p.ID = int64(receipts[0].Receipt.ID); !backdated {
		p.CreatedAt = receipts[0].Receipt.CreatedAt
	}
	rig.Must(m.t, m.world.Add(p))
	m.posts = append(m.posts, p)
}

func (m *machine) importOne() {
	p := model.Post{Author: m.user("author"), Body: m.body(), CreatedAt: time.Now().Truncate(time.Microsecond)}
	if len(m.posts) > 0 && pick(m, "into the past", false, true, true) {
		p.CreatedAt = m.earlier("dated as").CreatedAt.Add(-time.Microsecond)
	}
	if p.ID = int64(m.pod().Import(p.Author, p.Body, p.CreatedAt)); p.ID != 0 { // it is left out if its author's id was erased
		rig.Must(m.t, m.world.Add(p))
		m.posts, m.imported[p.ID] = append(m.posts, p), true
	}
}

func (m *machine) edit() {
	if len(m.posts) == 0 {
		return
	}
	id, body := m.earlier("post").ID, m.body()
	err := m.pod().Posts.Edit(m.ctx, ids.Post(id), &body, nil)
	if m.world.Edit(id, body) != nil {
		rig.Equal(m.t, "editing a missing post is refused", fault.Is(err, fault.NotFound), true)
		return
	}
	rig.Must(m.t, err)
}

func (m *machine) remove() {
	if len(m.posts) > 0 {
		id := m.earlier("post").ID
		rig.Must(m.t, m.pod().Posts.Delete(m.ctx, ids.Post(id)))
		m.world.Delete(id)
	}
}

func (m *machine) follow() {
	edge := graph.Edge{From: m.user("reader"), To: m.user("author")}
	err := m.pod().Graph.Add(m.ctx, graph.Follows, edge)
	if m.world.Follow(edge.From, edge.To) != nil {
		rig.Equal(m.t, "a follow across a block is refused", fault.Is(err, fault.Conflict), true)
		return
	}
	rig.Must(m.t, err)
	m.mayReset(edge.From)
}

// relate picks the other user from few, so that what is done is often undone.
func (m *machine) relate() {
	edge := graph.Edge{From: m.user("reader"), To: pick(m, "other", users[:2]...)}
	g, verb := m.pod().Graph, pick(m, "verb", "unfollow", "mute", "mute", "unmute", "unmute", "block", "unblock")
	if edge.From == edge.To {
		verb = "unfollow"
	}
	switch verb {
	case "unfollow":
		rig.Must(m.t, g.Remove(m.ctx, graph.Follows, edge))
		m.world.Unfollow(edge.From, edge.To)
	case "mute":
		rig.Must(m.t, g.Add(m.ctx, graph.Mutes, edge))
		m.world.Mute(edge.From, edge.To)
	case "unmute":
		rig.Must(m.t, g.Remove(m.ctx, graph.Mutes, edge))
		m.world.Unmute(edge.From, edge.To)
	case "block":
		rig.Must(m.t, g.Add(m.ctx, graph.Blocks, edge))
		m.world.Block(edge.From, edge.To)
	case "unblock":
		rig.Must(m.t, g.Remove(m.ctx, graph.Blocks, edge))
		m.world.Unblock(edge.From, edge.To)
	}
	m.mayReset(edge.From, edge.To)
}

func (m *machine) erase() {
	user := m.user("user")
	_, err := m.pod().Ops.Erase(m.ctx, user)
	rig.Must(m.t, err)
	m.world.Erase(user)
	m.mayReset(users...)
}

func (m *machine) deliverOne() {
	if len(m.queued) > 0 {
		at := pick(m, "job", 0, len(m.queued)/2, len(m.queued)-1)
		m.pod().Deliver(m.queued[at])
		m.delivered = append(m.delivered, m.queued[at])
		m.queued = slices.Delete(m.queued, at, at+1)
	}
}

func (m *machine) deliverAgain() {
	if n := len(m.delivered); n > 0 {
		m.pod().Deliver(m.delivered[pick(m, "job", 0, n/3, n/2, n-1)])
	}
}

// drain leaves the jobs that were already taken to arrive late, after their chunks were re-driven.
func (m *machine) drain() {
	m.pod().Drain()
	m.delivered, m.queued = append(m.delivered, m.queued...), nil
	m.verify()
}

func (m *machine) checkpoint() { rig.Must(m.t, m.pod().Fanout.Checkpoint(m.ctx, 0)) }

func (m *machine) claim() {
	for _, pod := range append(m.pods, m.slow) {
		rig.Must(m.t, pod.Fanout.ClaimRedis(m.ctx))
	}
}

// loseDeliveries has Redis go back to a watermark that was written while a post was pending.
func (m *machine) loseDeliveries() {
	m.post(m.user("author"))
	m.step(simpleSteps)
	m.checkpoint()
	m.rig.SaveRedis()
	m.step(simpleSteps)
	m.drain()
	m.restartRedis()
}

// restartRedis loses all since the last save. Someone reads before the pods have noticed, and afterwards.
func (m *machine) restartRedis() {
	m.rig.RestartRedis()
	m.read(m.user("reader"))
	m.claim()
	m.verify()
	m.read(m.user("reader"))
}

// duties first makes up traffic for adaptive delivery to act on, and ages the changes for pruning.
func (m *machine) duties() {
	pod := m.pod()
	if pod.Meter != nil {
		heavy := 1 << min(m.bodies+10, 40)
		pod.Meter.Count(pod.Number(m.user("busy author")), 0, heavy)
		pod.Meter.Count(pod.Number(m.user("keen reader")), heavy, 0)
		rig.Must(m.t, pod.Meter.Flush(m.ctx))
	}
	pod.Exec("UPDATE changes SET logged_at = logged_at - interval '1 day'")
	pod.RunDuties()
}

func (m *machine) evict(reader string, part rig.Part) {
	if keys := m.rig.KeysOf(graph.HomeOf(m.pods[0].Number(reader)), part); len(keys) > 0 {
		rig.Must(m.t, m.rig.RedisClient.Del(m.ctx, keys...).Err())
	}
}

func (m *machine) loseCaches() {
	if pick(m, "by", "flush", "restore") == "flush" {
		rig.Must(m.t, m.rig.RedisClient.FlushAll(m.ctx).Err())
		m.read(m.user("reader"))
		m.checkpoint() // which lets timelines be built again
	} else {
		rig.Must(m.t, m.pod().DB.ForgetHistory(m.ctx))
	}
}

// followee picks someone whose posts can reach the reader.
func (m *machine) followee(reader string) string {
	followed := slices.DeleteFunc(slices.Clone(users), func(author string) bool { return !m.world.Follows(reader, author) })
	return pick(m, "followee", append(followed, reader)...)
}

// slowRebuild lets other steps overtake a rebuild or a patch at each of its stages, and may cut it off.
func (m *machine) slowRebuild() {
	reader := m.user("reader")
	patch := pick(m, "patch", false, true)
	if patch {
		m.pod().Flip(reader, m.followee(reader), pick(m, "push", false, true))
	} else {
		m.evict(reader, rig.Whole)
	}
	meanwhile := []step{
		{"post and deliver", 8, func(m *machine) { m.post(m.followee(reader)); m.drain() }},
		{"evict", 1, func(m *machine) { m.evict(reader, rig.Entries) }},
		{"rebuild elsewhere", 2, func(m *machine) { m.read(reader) }},
		{"anything", 4, func(m *machine) { m.step(simpleSteps) }},
	}
	stop, cut := 0, pick(m, "cut at stop", 0, 0, 0, 0, 0, 0, 1, 2, 3)
	rig.Must(m.t, m.valve.During(func() error {
		_, err := m.slow.Feed.Home(m.ctx, rig.As(reader), feed.Query{Limit: 1, Touch: true})
		<-m.slow.Feed.Refilled()
		return err
	}, func() bool {
		// Between begin and query, and between query and fill. A patch has no begin.
		if stop++; stop == 2 || stop == 3 || stop == 1 && patch {
			for range pick(m, "steps", 0, 1, 2, 3, 4) {
				m.step(meanwhile)
			}
		}
		return cut == 0 || stop < cut
	}))
	m.read(reader)
}

// pullSpell has an author post while pulled, and then go back to push.
func (m *machine) pullSpell() {
	reader := m.user("reader")
	author := m.followee(reader)
	m.read(reader)
	m.pod().SetTier(author, graph.Pull, time.Hour)
	m.post(author)
	if pick(m, "backdate into a loaded recent set", false, true) {
		m.read(reader)
		m.commit(model.Post{Author: author, Body: m.body(), CreatedAt: m.posts[len(m.posts)-1].CreatedAt.Add(-time.Microsecond)})
	}
	m.step(simpleSteps)
	m.pod().SetTier(author, graph.Push, time.Hour)
	m.read(reader)
}
