package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"slices"
	"time"

	"github.com/fanline/fanline/bench/recipe"
)

// system is a feed service under test. After start, it is safe for concurrent use.
type system interface {
	// start brings the system up with the world loaded and every reader warm.
	start(ctx context.Context, h *host, o options, w *world) error
	// post returns the id of a post once the system has accepted it.
	post(author user, body string) (int64, error)
	// home reads a page, and decodes it unless into is nil.
	home(reader user, limit int, cursor string, into *page) error
	// drained reports whether every accepted post has been delivered.
	drained() (bool, error)
}

type page struct {
	Items      []item `json:"items"`
	NextCursor string `json:"next_cursor"`
}

type item struct {
	Body string `json:"body"`
}

const (
	fixed    = "fanline"
	adaptive = "adaptive"
	zset     = string(recipe.Zset)
	list     = string(recipe.List)
	pull     = string(recipe.Pull)
	limit    = "limit"
)

var systems = map[string]func() system{
	fixed:    func() system { return &fanline{} },
	adaptive: func() system { return &fanline{adaptive: true} },
	zset:     func() system { return &recipeService{kind: recipe.Zset} },
	list:     func() system { return &recipeService{kind: recipe.List} },
	pull:     func() system { return &recipeService{kind: recipe.Pull} },
	limit:    func() system { return &bareLoop{} },
}

func systemNames() []string { return slices.Sorted(maps.Keys(systems)) }

// deployment is a running system, with a model of what it has been told.
type deployment struct {
	name   string
	system system
	host   host
	model  *model
}

func (d *deployment) launch(ctx context.Context, o options, w *world) error {
	began := time.Now()
	if err := d.host.start(ctx); err != nil {
		return err
	}
	if err := d.system.start(ctx, &d.host, o, w); err != nil {
		return err
	}
	if err := d.host.tidy(ctx); err != nil {
		return err
	}
	log.Printf("%s: loaded in %.1f s", d.name, time.Since(began).Seconds())
	return nil
}

// explain adds to an error the system's name and what its processes last logged.
func (d *deployment) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w%s", d.name, err, d.host.lastWords())
}
