package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// bench runs scenarios in turn. Neighbours that name the same world keep its
// deployments, since loading takes longer than measuring.
type bench struct {
	options
	worldName   string
	world       *world
	deployments map[string]*deployment
}

func run(ctx context.Context, o options, out io.Writer) error {
	chosen, err := chooseScenarios(o)
	if err != nil {
		return err
	}
	b := bench{options: o, deployments: map[string]*deployment{}}
	defer b.stop()
	if _, err := io.WriteString(out, heading(o)); err != nil {
		return err
	}
	var verdicts []verdict
	for _, s := range chosen {
		began := time.Now()
		if o.systems != nil {
			s.systems = slices.Compact(slices.SortedFunc(slices.Values(o.systems), cmp.Compare))
		}
		results, err := b.measure(ctx, s)
		if err != nil {
			return fmt.Errorf("scenario %s, seed %d: %w", s.name, o.seed, cmp.Or(ctx.Err(), err))
		}
		log.Printf("%s: done in %.0f s", s.name, time.Since(began).Seconds())
		if _, err := io.WriteString(out, resultTable(s, b.world, results)); err != nil {
			return err
		}
		verdicts = append(verdicts, judge(s, results)...)
	}
	if _, err := io.WriteString(out, verdictTable(verdicts)); err != nil || o.chart == "" {
		return err
	}
	return os.WriteFile(o.chart, []byte(chart(verdicts)), 0o644)
}

// measure gives every system the same rounds, interleaved.
func (b *bench) measure(ctx context.Context, s scenario) (results, error) {
	if err := b.deploy(ctx, s); err != nil {
		return nil, err
	}
	if err := parallel(len(s.systems), len(s.systems), func(i int) error {
		return b.warmUp(ctx, s, b.deployments[s.systems[i]])
	}); err != nil {
		return nil, err
	}
	all := results{}
	for _, name := range s.systems {
		all[name] = make([]sample, b.rounds)
	}
	atOnce := 1
	if s.together {
		atOnce = len(s.systems)
	}
	for round := range b.rounds {
		if err := parallel(len(s.systems), atOnce, func(i int) (err error) {
			name := s.systems[(i+round)%len(s.systems)] // none always goes first
			t := b.trial(b.deployments[name], round, b.scale)
			if err := s.run(ctx, t); err != nil {
				return t.explain(err)
			}
			all[name][round] = t.sample
			log.Printf("%s %d/%d, %s: %v", s.name, round+1, b.rounds, name, t.sample.figures)
			return t.explain(t.checkFeeds(cmp.Or(s.checked, 50)))
		}); err != nil {
			return nil, err
		}
	}
	return all, b.takeProfiles(ctx, s)
}

// deploy builds the scenario's world and starts the systems that lack it.
func (b *bench) deploy(ctx context.Context, s scenario) (err error) {
	if b.worldName != s.world {
		b.stop()
		b.worldName = s.world
		if b.world, err = worlds[s.world](b.options, rand.New(rand.NewPCG(b.seed, 0))); err != nil {
			return err
		}
		b.world.index()
	}
	if b.bin == "" && (slices.Contains(s.systems, fixed) || slices.Contains(s.systems, adaptive)) {
		if b.bin, err = buildFanline(ctx); err != nil {
			return err
		}
	}
	var starting errgroup.Group
	for _, name := range s.systems {
		if b.deployments[name] == nil {
			d := &deployment{name: name, system: systems[name](), model: newModel(b.world)}
			b.deployments[name] = d
			starting.Go(func() error { return d.explain(d.launch(ctx, b.options, b.world)) })
		}
	}
	return starting.Wait()
}

// warmUp fills connection pools and caches with a short untimed round, after
// giving Fanline the time to learn a mix's rates.
func (b *bench) warmUp(ctx context.Context, s scenario, d *deployment) error {
	if f, ok := d.system.(*fanline); ok && s.settles {
		settle := b.settle
		if !f.adaptive && !s.together { // it has only its caches to fill
			settle /= 10
		}
		for round, began := -1, time.Now(); time.Since(began) < settle; round-- {
			if err := s.run(ctx, b.trial(d, round-1, 1)); err != nil {
				return d.explain(err)
			}
		}
		if err := d.host.tidy(ctx); err != nil { // as autovacuum would have, had the learning taken its real time
			return d.explain(err)
		}
	}
	return d.explain(s.run(ctx, b.trial(d, -1, b.scale/5)))
}

// takeProfiles repeats the scenario for as long as profiling lasts, so that the
// profiler's cost stays out of the figures.
func (b *bench) takeProfiles(ctx context.Context, s scenario) error {
	for _, name := range s.systems {
		d := b.deployments[name]
		f, ok := d.system.(*fanline)
		if !ok || b.profile == "" {
			continue
		}
		done := make(chan error, 1)
		go func() { done <- f.profile(b.profile, s.name+"-"+name) }()
		for round := b.rounds; len(done) == 0; round++ {
			if err := s.run(ctx, b.trial(d, round, b.scale)); err != nil {
				return d.explain(err)
			}
		}
		if err := <-done; err != nil {
			return err
		}
	}
	return nil
}

// trial seeds a round by its number, so that every system gets the same load.
func (b *bench) trial(d *deployment, round int, scale float64) *trial {
	t := &trial{deployment: d, options: b.options, world: b.world, round: round}
	t.scale, t.rng = scale, rand.New(rand.NewPCG(b.seed, uint64(round)<<1|1))
	return t
}

func (b *bench) stop() {
	all := slices.Collect(maps.Values(b.deployments))
	if err := parallel(len(all), len(all), func(i int) error { return all[i].host.stop() }); err != nil {
		log.Print(err)
	}
	clear(b.deployments)
}
