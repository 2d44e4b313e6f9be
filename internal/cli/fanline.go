package cli

import (
	"fmt"
	"sync"

	"github.com/spf13/cobra"

	"github.com/fanline/fanline/internal/app"
)

// Fanline is the command of cmd/fanline.
func Fanline() *cobra.Command {
	a := new(program)
	cmd := a.root("fanline", "Operate Fanline")
	cmd.AddCommand(a.status(), a.verify(), a.explain(), a.rebuild(), a.trim(), a.tier(), a.throttle(), a.token())
	for _, presenting := range cmd.Commands() {
		presenting.Flags().Bool("json", false, "print the result as JSON")
	}
	cmd.AddCommand(a.migrate(), a.dev(), a.imports(), a.export(), a.plan(), version())
	return cmd
}

func (a *program) migrate() *cobra.Command {
	return &cobra.Command{
		Use: "migrate", Short: "Create or upgrade the Postgres schema", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			applied, err := a.migrateSchema(cmd)
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "The schema is up to date; applied %d migrations.\n", applied)
			}
			return err
		},
	}
}

func (a *program) migrateSchema(cmd *cobra.Command) (applied int, err error) {
	db, err := a.openPostgres(cmd)
	if err != nil {
		return 0, err
	}
	defer db.Close()
	db.OnTableHeld = sync.OnceFunc(func() {
		cmd.PrintErrln("Waiting for a backup or another long transaction to let go of Fanline's tables. The services carry on meanwhile.")
	})
	return db.Migrate(cmd.Context())
}

func version() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "fanline", app.Version()) },
	}
}
