package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fanline/fanline/internal/pg"
	"github.com/fanline/fanline/internal/service"
)

// Fanline is the command of cmd/fanline.
func Fanline() *cobra.Command {
	a := new(app)
	cmd := a.root("fanline", "Operate Fanline")
	cmd.AddCommand(a.migrate(), a.dev(), a.imports(), a.export())
	cmd.AddCommand(a.operatorCommands()...)
	cmd.AddCommand(a.plan())
	cmd.AddCommand(version())
	return cmd
}

func (a *app) migrate() *cobra.Command {
	return &cobra.Command{
		Use: "migrate", Short: "Create or upgrade the Postgres schema", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			db, err := a.openPostgres(cmd)
			if err != nil {
				return err
			}
			defer db.Close()
			applied, err := pg.Migrate(cmd.Context(), db)
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "The schema is up to date; applied %d migrations.\n", applied)
			}
			return err
		},
	}
}

func version() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "fanline", service.Version())
			return err
		},
	}
}
