package main

import (
	"cmp"
	"fmt"
	"math"
	"time"
)

// result is one trial's figures.
type result struct {
	abuse         string
	alone, beside sample
	peakMemory    int64 // the API's, in bytes
	connections   int   // to Postgres, at the end
	abuserGot     string
}

// Each arrow leads from the bystander alone to the bystander beside the abuse.
const heading = "| Abuse | Failed reads | Failed posts | Failed streams | Read p50, ms | Read p99, ms | Post p99, ms | API's peak memory | Postgres cores | Postgres connections | The abuser got |\n" +
	"|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|---|\n"

func (r result) row() string {
	a, b := r.alone, r.beside
	return fmt.Sprintf("| %s | %s | %s | %s | %s | %s | %s | %d MB | %.2f → %.2f | %d | %s |\n", r.abuse,
		failures(a.reads, b.reads), failures(a.posts, b.posts), failures(a.streams, b.streams),
		latency(a.reads, b.reads, 0.5), latency(a.reads, b.reads, 0.99), latency(a.posts, b.posts, 0.99),
		r.peakMemory/1_000_000, a.postgresCores, b.postgresCores, r.connections, cmp.Or(r.abuserGot, "–"))
}

func failures(alone, beside series) string {
	text := fmt.Sprintf("%d of %d", beside.errors, len(beside.times))
	if alone.errors > 0 {
		text += fmt.Sprintf(" (%d alone)", alone.errors)
	}
	return text
}

func latency(alone, beside series, quantile float64) string {
	before, after := alone.milliseconds(quantile), beside.milliseconds(quantile)
	return fmt.Sprintf("%.1f → %.1f (%.1f×)", before, after, after/before)
}

// milliseconds returns a quantile of the times, by nearest rank.
func (s series) milliseconds(quantile float64) float64 {
	rank := int(math.Ceil(quantile * float64(len(s.times))))
	return float64(s.times[rank-1]) / float64(time.Millisecond)
}
