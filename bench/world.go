package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/fanline/fanline/bench/recipe"
	"github.com/fanline/fanline/internal/dev/synth"
)

type (
	user = int32
	edge = recipe.Edge
)

// activeShare is the part of an audience that has read lately.
const activeShare = 0.3

// A world is the state that every system starts from.
type world struct {
	edges    []edge
	edgeFile string // where the edges came from, if Fanline is to import that
	readers  []user // the active users
	history  []user // the authors of past posts, oldest first

	authors []user // who posts in the scenario
	probed  []user // users that the scenario times apart from the others
	trace   []message

	largeAbove int  // followers above which posts take the large queue
	pullAbove  int  // if set, the authors have more followers and are pulled
	prewarm    bool // every follower is active, and too many to warm by reading

	active    map[user]bool
	following map[user][]user // of active users
	audience  map[user][]user // active followers
}

var worlds = map[string]func(options, *rand.Rand) (*world, error){
	"large":     largeAuthors,
	"small":     smallAuthors,
	"pages":     manyFollowees,
	"wide":      wideReaders,
	"backlog":   largeAndSmallAuthors,
	"celebrity": celebrity,
	"graph":     wholeGraph,
	"trace":     tracedGraph,
	// Each mix has a world of its own, so that Fanline learns its rates afresh.
	"skewed": denseGraph, "uniform": denseGraph, "read-heavy": denseGraph, "write-heavy": denseGraph,
}

func (w *world) index() {
	w.largeAbove = cmp.Or(w.largeAbove, 20_000)
	w.active, w.following, w.audience = map[user]bool{}, map[user][]user{}, map[user][]user{}
	for _, reader := range w.readers {
		w.active[reader] = true
	}
	for _, e := range w.edges {
		if w.active[e.Follower] {
			w.following[e.Follower] = append(w.following[e.Follower], e.Author)
			w.audience[e.Author] = append(w.audience[e.Author], e.Follower)
		}
	}
}

func (w *world) String() string {
	return fmt.Sprintf("%d active readers, %d edges, %d past posts", len(w.readers), len(w.edges), len(w.history))
}

// span returns the n users numbered from first.
func span(first, n int) []user {
	users := make([]user, n)
	for i := range users {
		users[i] = user(first + i)
	}
	return users
}

// pick returns n of the users, or all if there are fewer, in random order.
func pick(rng *rand.Rand, users []user, n int) []user {
	users = slices.Clone(users)
	rng.Shuffle(len(users), func(i, j int) { users[i], users[j] = users[j], users[i] })
	return users[:min(n, len(users))]
}

// deal has each follower follow exactly followees new authors, numbered from
// first, who get audiences of one size that overlap at random.
func (w *world) deal(rng *rand.Rand, followers []user, followees, audience, first int) (authors []user) {
	hands := max(1, (len(followers)+audience/2)/audience)
	for layer := range followees {
		for i, follower := range pick(rng, followers, len(followers)) {
			w.edges = append(w.edges, edge{Follower: follower, Author: user(first + layer*hands + i%hands)})
		}
	}
	return span(first, followees*hands)
}

// fill adds enough history to fill the timeline of whoever follows followees of the authors.
func (w *world) fill(rng *rand.Rand, authors []user, followees, timelineCap int) {
	for range timelineCap/followees + 1 {
		w.history = append(w.history, pick(rng, authors, len(authors))...)
	}
}

// partlyActive has authors of one size, whose followers are mostly inactive.
func partlyActive(o options, rng *rand.Rand, followees, audience int) *world {
	users := span(0, int(float64(o.readers)/activeShare))
	w := &world{readers: pick(rng, users, o.readers)}
	w.authors = w.deal(rng, users, followees, audience, len(users))
	w.fill(rng, w.authors, followees, o.cap)
	return w
}

// largeAuthors has a hundred or more authors with 2,000 active followers each.
func largeAuthors(o options, rng *rand.Rand) (*world, error) {
	const audience, authors = 2000, 100
	return partlyActive(o, rng, max(10, authors*audience/max(o.readers, audience)), audience*10/3), nil
}

func smallAuthors(o options, rng *rand.Rand) (*world, error) {
	return partlyActive(o, rng, 16, 200), nil
}

func manyFollowees(o options, rng *rand.Rand) (*world, error) {
	const followees = 200
	w := &world{readers: span(0, o.readers/2)}
	w.authors = w.deal(rng, w.readers, followees, 100, o.readers)
	w.fill(rng, w.authors, followees, o.cap)
	return w, nil
}

// wideReaders has 200 readers of 200 authors, and 10 who follow 5,000. The pull
// threshold is lowered, so that 400 authors pass it without millions of edges.
func wideReaders(o options, rng *rand.Rand) (*world, error) {
	const ordinary, wide, followees, pulled, pullAbove = 200, 10, 200, 400, 100
	w := &world{readers: span(0, ordinary+wide), probed: span(ordinary, wide), largeAbove: pullAbove / 2, pullAbove: pullAbove}
	pushed := w.deal(rng, w.readers[:ordinary], followees, 10, 1000)
	pushed = append(pushed, span(1000+len(pushed), 5000-pulled-len(pushed))...)
	w.authors = w.deal(rng, span(ordinary+wide, 2*pullAbove), pulled, 2*pullAbove, 1000+len(pushed))
	all := slices.Concat(pushed, w.authors)
	for _, reader := range w.probed {
		for _, author := range all {
			w.edges = append(w.edges, edge{Follower: reader, Author: author})
		}
	}
	w.fill(rng, all, followees, o.cap)
	return w, nil
}

// largeAndSmallAuthors has 50 authors whom all the readers follow, and small
// ones whose readers are apart, so that the backlog cannot bury a small post.
func largeAndSmallAuthors(o options, rng *rand.Rand) (*world, error) {
	const large, small, apart = 50, 20, 60
	w := &world{readers: span(0, o.readers+apart), largeAbove: max(apart, o.readers/4)}
	w.authors = w.deal(rng, w.readers[:o.readers], large, o.readers, len(w.readers))
	w.probed = w.deal(rng, w.readers[o.readers:], small, apart, len(w.readers)+large)
	w.fill(rng, w.authors, large, o.cap)
	w.fill(rng, w.probed, small, o.cap)
	return w, nil
}

// celebrity has short timelines: a million full ones would take 8 GB or more.
func celebrity(o options, rng *rand.Rand) (*world, error) {
	w := &world{readers: span(0, o.followers), prewarm: true}
	w.authors = w.deal(rng, w.readers, 1, o.followers, o.followers)
	w.history = slices.Repeat(w.authors, 10)
	return w, nil
}

func powerLaw(g synth.Graph) (edges []edge) {
	for follower, author := range g.Edges() {
		edges = append(edges, edge{Follower: user(follower), Author: user(author)})
	}
	return edges
}

// denseGraph is a power-law graph of active users only, in which the first few
// authors reach nearly everyone and wrote most of the history.
func denseGraph(o options, rng *rand.Rand) (*world, error) {
	w := &world{
		edges:   powerLaw(synth.Graph{Users: o.readers, Follows: 40, Seed: rng.Uint64()}),
		readers: pick(rng, span(0, o.readers), o.readers), // how often one reads is apart from fame
		authors: span(0, o.readers),
	}
	for range 20 * o.cap {
		w.history = append(w.history, user(synth.Zipf(rng, o.readers)))
	}
	return w, nil
}

// wholeGraph is the edge file or a power-law graph, with one past post an author.
func wholeGraph(o options, rng *rand.Rand) (w *world, err error) {
	w = &world{edgeFile: o.edges}
	if o.edges == "" {
		w.edges = powerLaw(synth.Graph{Users: o.users, Follows: o.follows, Seed: rng.Uint64()})
	} else if w.edges, err = readEdges(o.edges); err != nil {
		return nil, err
	}
	w.castFromEdges()
	w.readers = pick(rng, w.readers, 1+int(float64(len(w.readers))*activeShare))
	w.history = pick(rng, w.authors, len(w.authors))
	return w, nil
}

// tracedGraph has the recipient of each message follow its sender.
func tracedGraph(o options, rng *rand.Rand) (w *world, err error) {
	w = &world{}
	if w.trace, err = readTrace(o.trace); err != nil {
		return nil, err
	}
	for _, m := range w.trace {
		w.edges = append(w.edges, m.edge)
		w.history = append(w.history, m.Author)
	}
	w.edges = distinct(w.edges)
	w.castFromEdges()
	// The first reader is the frequent one, and should have a typical feed.
	w.readers = pick(rng, w.readers, len(w.readers))
	first := slices.Index(w.readers, w.trace[rng.IntN(len(w.trace))].Follower)
	w.readers[0], w.readers[first] = w.readers[first], w.readers[0]
	return w, nil
}

// castFromEdges makes every follower a reader, and everyone followed an author.
func (w *world) castFromEdges() {
	for _, e := range w.edges {
		w.readers, w.authors = append(w.readers, e.Follower), append(w.authors, e.Author)
	}
	slices.Sort(w.readers)
	slices.Sort(w.authors)
	w.readers, w.authors = slices.Compact(w.readers), slices.Compact(w.authors)
}
