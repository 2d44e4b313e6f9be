package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/fanline/fanline/bench/recipe"
)

// recipeVariable passes a recipe's configuration, with its passwords, to its processes.
const recipeVariable = "BENCH_RECIPE"

// recipeService runs a recipe as Fanline runs: an API and a worker process.
type recipeService struct {
	client
	kind recipe.Kind
}

func (s *recipeService) start(ctx context.Context, h *host, o options, w *world) error {
	cfg := recipe.Config{
		Kind: s.kind, PostgresURL: h.postgres.URL(), RedisURL: h.redisServer.URL(),
		Cap: o.cap, LargeAbove: w.largeAbove,
	}
	r, err := recipe.Open(ctx, cfg)
	if err != nil {
		return err
	}
	defer r.Close()
	if err := r.Load(ctx, w.recipeData(o.cap)); err != nil {
		return err
	}
	self, selfErr := os.Executable()
	encoded, encodeErr := json.Marshal(cfg)
	s.addr, err = freeAddress(ctx)
	if err := errors.Join(selfErr, encodeErr, err); err != nil {
		return err
	}
	// A recipe's heap is tiny, so by default it would collect garbage all the time.
	settings := []string{recipeVariable + "=" + string(encoded), "GOGC=800"}
	if s.kind != recipe.Pull {
		if err := h.serve(ctx, worker, program(ctx, settings, self, "recipe"), ""); err != nil {
			return err
		}
	}
	return h.serve(ctx, api, program(ctx, settings, self, "recipe", s.addr), s.addr)
}

// recipeCommand is a recipe's API when given an address, and otherwise its worker.
func recipeCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "recipe [ADDRESS]",
		Hidden: true,
		Args:   cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var cfg recipe.Config
			if err := json.Unmarshal([]byte(os.Getenv(recipeVariable)), &cfg); err != nil {
				return fmt.Errorf("%s: %w", recipeVariable, err)
			}
			r, err := recipe.Open(cmd.Context(), cfg)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				return r.Work(cmd.Context())
			}
			return r.ServeAPI(args[0])
		},
	}
}
