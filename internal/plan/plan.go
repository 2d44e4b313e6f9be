// Package plan predicts what a follow graph and its traffic will cost at each pull threshold, and
// recommends settings. It models fixed delivery, in which every active follower of a push-tier
// author gets every post.
package plan

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/fanline/fanline/internal/fanout/policy"
)

// Load is the traffic to plan for.
type Load struct {
	Posts, Reads float64       // a second
	History      time.Duration // how long posts have been arriving, which decides how full timelines are
	// Active is the share of users who read. Nil means those active in the database, if any, or else 30%.
	Active *float64
	// Skew has users post in proportion to (followers + 1)^Skew. Nil means as in the database, if it
	// has enough posts to tell, or else 0.
	Skew *float64
}

const (
	defaultActive = 0.3
	enoughPosts   = 1000
)

// Check reports the figures that are out of range, by their flags.
func (l Load) Check() error {
	within := func(name string, value *float64, least, most float64) error {
		if value != nil && !(*value >= least && *value <= most) { // NaN fails too
			return fmt.Errorf("--%s is %v; it must be from %v to %v", name, *value, least, most)
		}
		return nil
	}
	if l.History < 0 {
		return fmt.Errorf("--history is %v; it cannot be negative", l.History)
	}
	return errors.Join(within("posts", &l.Posts, 0, 1e9), within("reads", &l.Reads, 0, 1e9),
		within("active", l.Active, 1e-6, 1), within("skew", l.Skew, 0, 2))
}

// Plan is the predictions for one graph and load.
type Plan struct {
	Users          int     `json:"users"`
	Follows        int     `json:"follows"`
	ActiveReaders  float64 `json:"active_readers"`
	ActiveObserved bool    `json:"active_observed"` // otherwise a share was assumed
	PostsObserved  bool    `json:"posts_observed"`  // otherwise Skew says who posts
	Skew           float64 `json:"skew"`
	Rows           []Row   `json:"thresholds"`
	Advice         Advice  `json:"recommended"`
}

// Row is the predictions at one value of FANLINE_PULL_ABOVE.
type Row struct {
	PullAbove     int     `json:"pull_above"`
	PulledAuthors int     `json:"pulled_authors"`
	MeanWrites    float64 `json:"mean_writes_per_post"` // appends to timelines
	WorstWrites   float64 `json:"worst_writes_per_post"`
	MeanLists     float64 `json:"mean_lists_per_read"` // the timeline and each pulled followee's recent set
	WorstLists    int     `json:"worst_lists_per_read"`
	RedisBytes    int64   `json:"redis_bytes"`
	Cores         float64 `json:"cores"` // kept busy, over all components

	deliveryCores float64
}

// Options are the settings that the planner models.
type Options struct {
	PullAbove, PushBelow int
	AuthorRate           int
	ChunkSize            int
	TimelineCap          int
	InactiveAfter        time.Duration
	RecentSets           int // that an API process keeps
}

// model is a graph under a load. Each slice has an entry for every user.
type model struct {
	*Graph
	Load
	opts     Options
	reading  []float64 // the chance of being active
	posting  []float64 // the share of all posts
	audience []float64 // active followers
	readers  float64
}

// Make predicts the cost of a load on a graph, under the settings other than the threshold.
func Make(g *Graph, load Load, opts Options) (Plan, error) {
	if err := load.Check(); err != nil {
		return Plan{}, err
	}
	if len(g.follows) == 0 {
		return Plan{}, errors.New("there are no follows to plan for; import some, or name an edge file")
	}
	p := Plan{Users: len(g.users), Follows: len(g.follows)}
	m := newModel(g, load, opts, &p)
	for _, threshold := range m.thresholds() {
		p.Rows = append(p.Rows, m.predict(threshold))
	}
	p.Advice = m.advise(p.Rows)
	return p, nil
}

// newModel notes in p what it observed and what it assumed.
func newModel(g *Graph, load Load, opts Options, p *Plan) *model {
	n := len(g.users)
	m := &model{Graph: g, Load: load, opts: opts, reading: make([]float64, n), posting: make([]float64, n), audience: make([]float64, n)}
	share, posts := defaultActive, 0
	for _, u := range g.users {
		posts, p.ActiveObserved = posts+u.posts, p.ActiveObserved || u.active && load.Active == nil
	}
	if load.Active != nil {
		share = *load.Active
	}
	if p.PostsObserved = load.Skew == nil && posts >= enoughPosts; load.Skew != nil {
		p.Skew = *load.Skew
	}
	var total float64
	for i, u := range g.users {
		switch {
		case !p.ActiveObserved:
			m.reading[i] = share
		case u.active:
			m.reading[i] = 1
		}
		if m.posting[i] = float64(u.posts); !p.PostsObserved {
			m.posting[i] = math.Pow(float64(u.followers+1), p.Skew)
		}
		m.readers, total = m.readers+m.reading[i], total+m.posting[i]
	}
	for i := range m.posting {
		m.posting[i] /= total
	}
	for _, f := range g.follows {
		m.audience[f.author()] += m.reading[f.reader()]
	}
	p.ActiveReaders = math.Round(m.readers)
	return m
}

// thresholds are 0, 10, 30, 100, 300 and so on while they pull someone, the first that does not,
// and the one in force.
func (m *model) thresholds() []int {
	most := slices.MaxFunc(m.users, func(a, b user) int { return a.followers - b.followers }).followers
	steps := []int{0, 10, 30}
	for steps[len(steps)-1] < most {
		steps = append(steps, 10*steps[len(steps)-2])
	}
	steps = append(steps, m.opts.PullAbove)
	slices.Sort(steps)
	return slices.Compact(steps)
}

func (m *model) predict(threshold int) Row {
	row := Row{PullAbove: threshold}
	var jobs float64
	merge := make([]float64, len(m.users))
	for i, u := range m.users {
		if u.followers > threshold {
			row.PulledAuthors++
			merge[i] = policy.MergePrice(int64(u.followers), int64(len(m.follows)), m.opts.RecentSets)
			continue
		}
		audience := m.audience[i]
		row.MeanWrites += m.posting[i] * audience
		row.WorstWrites = max(row.WorstWrites, math.Ceil(audience-1e-6))
		jobs += m.posting[i] * min(audience, math.Ceil(audience/float64(m.opts.ChunkSize)))
	}

	// A timeline is rebuilt when it expires, so on average it has had pushes for half its life.
	age := min(m.History, m.opts.InactiveAfter/2)
	built, pushed := m.Posts*(m.History-age).Seconds(), m.Posts*age.Seconds()
	var memory, merging float64
	follows := m.follows
	for reader, chance := range m.reading {
		var inflow, merges float64 // the share of all posts that is pushed here, and the merges of a read
		lists, view, last, lastPulled := 1, viewHeader, 0, 0
		for ; len(follows) > 0 && follows[0].reader() == reader; follows = follows[1:] {
			author := follows[0].author()
			view, last = view+gapBytes(author-last), author
			if m.users[author].followers > threshold {
				lists, merges = lists+1, merges+merge[author]
				view, lastPulled = view+gapBytes(author-lastPulled), author
			} else {
				inflow += m.posting[author]
			}
		}
		if chance > 0 {
			row.WorstLists = max(row.WorstLists, lists)
		}
		row.MeanLists += chance / m.readers * float64(lists)
		merging += chance / m.readers * merges
		memory += chance * float64(entriesBytes(m.opts, inflow*built, inflow*pushed)+keyBytes+allocation(view))
	}
	row.RedisBytes = int64(memory)
	row.deliveryCores = m.Posts * (row.MeanWrites*policy.PushPrice + jobs*policy.JobPrice) / 1e6
	row.Cores = row.deliveryCores + (m.Posts*policy.PostPrice+m.Reads*(policy.PagePrice+merging))/1e6
	return row
}
