package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/transfer"
)

// openPostgres connects whatever the state of the schema.
func (a *program) openPostgres(cmd *cobra.Command) (*pg.DB, error) {
	if err := a.cfg.Validate(); err != nil {
		return nil, err
	}
	return pg.Open(cmd.Context(), a.cfg.PostgresURL, a.cfg.PostgresSchema)
}

// withPostgres is withSystem for commands that need no Redis.
func (a *program) withPostgres(run func(cmd *cobra.Command, db *pg.DB, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		db, err := a.openPostgres(cmd)
		if err != nil {
			return err
		}
		defer db.Close()
		if err := db.CheckSchema(cmd.Context()); err != nil {
			return err
		}
		// With no service running, nobody else would end the session of a frozen import that this one waits for.
		tending, stop := context.WithCancel(cmd.Context())
		defer stop()
		go db.Tend(tending, a.log)
		return run(cmd, db, args)
	}
}

func (a *program) export() *cobra.Command {
	return &cobra.Command{
		Use: "export DIR", Short: "Write follows, mutes, blocks and posts as files that import reads back", Args: cobra.ExactArgs(1),
		RunE: a.withPostgres(func(cmd *cobra.Command, db *pg.DB, args []string) error {
			files, err := transfer.Export(cmd.Context(), db, args[0])
			for _, f := range files {
				if err == nil {
					_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %d %s to %s\n", f.Rows, f.Kind, f.Path)
				}
			}
			return err
		}),
	}
}
