package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

type metric struct {
	name          string
	lowerIsBetter bool
}

var (
	deliveryRate  = metric{"deliveries/s", false}
	postRate      = metric{"posts/s", false}
	pageRate      = metric{"pages/s", false}
	requestRate   = metric{"requests/s", false}
	probes        = metric{"posts timed", false}
	drainTime     = metric{"seconds", true}
	timelineBytes = metric{"bytes per timeline", true}
	readP99       = metric{"read p99 ms", true}
	ordinaryP50   = metric{"ordinary read p50 ms", true}
	wideP50       = metric{"wide read p50 ms", true}
	wideRatio     = metric{"wide / ordinary", true}
	idleWorker    = metric{"idle worker % of a core", true}
	visibleP50    = metric{"visible p50 ms", true}
	visibleP99    = metric{"visible p99 ms", true}
	totalCPU      = metric{"CPU µs per request", true}
	frequentP99   = metric{"frequent reader p99 ms", true}
)

type figure struct {
	metric metric
	value  float64
}

func (f figure) String() string { return number(f.value) + " " + f.metric.name }

// sample is what one trial measured.
type sample struct {
	figures []figure
	cpu     map[component]float64 // µs per unit of work
}

func (s sample) systemCPU() (total float64) {
	for _, c := range systemComponents {
		total += s.cpu[c]
	}
	return total
}

// results holds each system's samples, one a round.
type results map[string][]sample

// values returns a system's figures for a metric, in ascending order.
func (r results) values(system string, m metric) []float64 {
	return r.sorted(system, func(s sample) float64 {
		return s.figures[slices.IndexFunc(s.figures, func(f figure) bool { return f.metric == m })].value
	})
}

func (r results) sorted(system string, of func(sample) float64) (values []float64) {
	for _, s := range r[system] {
		values = append(values, of(s))
	}
	slices.Sort(values)
	return values
}

func median(sorted []float64) float64 {
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// target bounds a system's median: as a multiple of the best of its rivals' or,
// without rivals, as it stands.
type target struct {
	system string
	metric metric
	bound  float64
	rivals []string
}

type verdict struct {
	target
	scenario string
	reached  float64
}

// judge holds each target to those of its rivals that were run, and leaves it
// out if none was.
func judge(s scenario, r results) (verdicts []verdict) {
	for _, t := range s.targets {
		t.rivals = slices.DeleteFunc(slices.Clone(t.rivals), func(rival string) bool { return r[rival] == nil })
		if r[t.system] == nil || t.rivals != nil && len(t.rivals) == 0 {
			continue
		}
		var best float64
		for i, rival := range t.rivals {
			if value := median(r.values(rival, t.metric)); i == 0 || (value < best) == t.metric.lowerIsBetter {
				best = value
			}
		}
		verdicts = append(verdicts, verdict{t, s.name, median(r.values(t.system, t.metric)) / cmp.Or(best, 1)})
	}
	return verdicts
}

// margin is 1 on the target, and more when better.
func (v verdict) margin() float64 {
	if v.metric.lowerIsBetter {
		return v.bound / v.reached
	}
	return v.reached / v.bound
}

func (v verdict) measure() string {
	switch len(v.rivals) {
	case 0:
		return v.metric.name
	case 1:
		return fmt.Sprintf("%s, against %s", v.metric.name, v.rivals[0])
	default:
		return fmt.Sprintf("%s, against the best of %s", v.metric.name, strings.Join(v.rivals, ", "))
	}
}

// amount writes a bound or a result, as a multiple if the target has rivals.
func (v verdict) amount(value float64) string {
	if v.rivals == nil {
		return number(value)
	}
	return number(value) + "×"
}

func (v verdict) goal() string {
	if v.metric.lowerIsBetter {
		return "≤ " + v.amount(v.bound)
	}
	return "≥ " + v.amount(v.bound)
}
