package main

import (
	"fmt"
	"slices"
	"strings"
)

// scenario is a load on a world, and the targets that its figures are held to.
type scenario struct {
	name, about string
	world       string
	systems     []string
	run         load
	unit        string // what CPU time is divided by
	targets     []target

	optional bool // left out of the default run
	settles  bool // Fanline first gets --settle of the load
	together bool // runs on every system at once
	checked  int  // readers whose feeds are checked after each round, if not 50
}

var (
	deliveryTargets = []target{
		{fixed, deliveryRate, 2, []string{list}},
		{fixed, deliveryRate, 10, []string{zset}},
		{fixed, deliveryRate, 0.8, []string{limit}},
	}
	noWorseThanFixed = []target{{adaptive, totalCPU, 1.05, []string{fixed}}, {adaptive, frequentP99, 1, []string{fixed}}}
	everyRecipe      = []string{zset, list, pull}
)

// scenarios lists those that share a world side by side.
var scenarios = []scenario{
	{
		name: "fanout", about: "many authors with 2,000 active followers each, POST to drained",
		world: "large", systems: []string{fixed, zset, list, limit}, run: waves(5), unit: "delivery", targets: deliveryTargets,
	},
	{
		name: "burst", about: "500 posts by one author with 2,000 active followers, POST to drained",
		world: "large", systems: []string{fixed, zset, list, limit}, run: burst, unit: "delivery", targets: deliveryTargets,
	},
	{
		name: "memory", about: "all Redis memory per full timeline, while deliveries go on",
		world: "large", systems: []string{fixed, zset, list}, run: memory, together: true,
		targets: []target{{fixed, timelineBytes, 0.1, []string{zset}}, {fixed, timelineBytes, 1, []string{list}}},
	},
	{
		name: "small", about: "authors with 200 followers, 30% of them active, POST to drained",
		world: "small", systems: []string{fixed, zset, list, pull}, run: waves(3), unit: "delivery",
		targets: []target{{fixed, postRate, 1.5, []string{list}}},
	},
	{
		name: "idle", about: "CPU without load, and one post's time from POST to visible",
		world: "small", systems: []string{fixed, zset, list}, run: idle, unit: "second", together: true,
		targets: []target{{fixed, visibleP50, 0.5, []string{zset, list}}, {fixed, idleWorker, 3, nil}},
	},
	{
		name: "pages", about: "warm pages of 50 for readers with 200 followees",
		world: "pages", systems: []string{fixed, zset, list, pull}, run: pages, unit: "read",
		targets: []target{{fixed, pageRate, 2, everyRecipe}, {fixed, pageRate, 8, []string{pull}}},
	},
	{
		name: "wide", about: "a reader with 5,000 followees, 400 of them pulled, beside one with 200",
		world: "wide", systems: []string{fixed}, run: wideReads, targets: []target{{fixed, wideRatio, 5, nil}},
	},
	{
		name: "backlog", about: "small authors' posts while large authors make 10 million deliveries",
		world: "backlog", systems: []string{fixed}, run: backlog, unit: "delivery", targets: []target{{fixed, visibleP99, 100, nil}},
	},
	{
		name: "skewed", about: "Zipf readers and authors, 8 reads a post",
		world: "skewed", systems: []string{adaptive, fixed, zset, list, pull}, run: mix(zipf, 1.0/9), unit: "request", settles: true,
		targets: []target{{adaptive, totalCPU, 1.0 / 3, everyRecipe}, {adaptive, totalCPU, 1 / 1.3, []string{fixed}}},
	},
	modeMix("uniform", "readers and authors chosen evenly, 8 reads a post", mix(even, 1.0/9), false),
	modeMix("read-heavy", "Zipf readers and authors, 100 reads a post", mix(zipf, 1.0/101), false),
	modeMix("write-heavy", "Zipf readers and authors, 2 posts a read", mix(zipf, 2.0/3), false),
	modeMix("trace", "posts and reads timed by the --trace file", replay, true),
	{
		name: "graph", about: "3,000 posts on the --edges file or a power-law graph of --users, 1,000 feeds checked",
		world: "graph", systems: []string{fixed, zset, list, pull}, run: waves(1), unit: "delivery", optional: true, checked: 1000,
	},
	{
		name: "graph-pages", about: "warm pages of up to 50 on that graph",
		world: "graph", systems: []string{fixed, zset, list, pull}, run: pages, unit: "read", optional: true,
	},
	{
		name: "celebrity", about: "one post to --followers active followers with short timelines",
		world: "celebrity", systems: []string{fixed, list, limit}, run: waves(1), unit: "delivery", optional: true,
		targets: []target{{fixed, drainTime, 2, nil}},
	},
}

// modeMix is a mix on which adaptive delivery must do no worse than fixed. The two run at once, since
// the machine's speed drifts by more than the 5% in question.
func modeMix(name, about string, run load, optional bool) scenario {
	return scenario{
		name: name, about: about, world: name, systems: []string{adaptive, fixed}, run: run, unit: "request",
		targets: noWorseThanFixed, settles: true, together: true, optional: optional,
	}
}

func chooseScenarios(o options) ([]scenario, error) {
	names := o.scenarios
	if o.scenarios == nil && o.edges != "" {
		names = append(names, "graph", "graph-pages")
	}
	if o.scenarios == nil && o.trace != "" {
		names = append(names, "trace")
	}
	for _, name := range names {
		if !slices.ContainsFunc(scenarios, func(s scenario) bool { return s.name == name }) {
			return nil, fmt.Errorf("no scenario %q: choose from\n%s", name, describeScenarios())
		}
	}
	return slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool {
		if names == nil {
			return s.optional
		}
		return !slices.Contains(names, s.name)
	}), nil
}

func describeScenarios() string {
	var text strings.Builder
	for _, s := range scenarios {
		if s.optional {
			s.name += "*"
		}
		fmt.Fprintf(&text, "  %-13s %s\n", s.name, s.about)
	}
	return text.String()
}
