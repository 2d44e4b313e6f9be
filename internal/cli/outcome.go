package cli

import (
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
)

// outcome is what an operator's command found or did. describe prints users' text only through %q,
// which escapes whatever a terminal would act on.
type outcome interface{ describe(w io.Writer) }

// present prints an outcome for people or, with --json, for programs.
func present(cmd *cobra.Command, o outcome) error {
	if asJSON, _ := cmd.Flags().GetBool("json"); !asJSON {
		o.describe(cmd.OutOrStdout())
		return nil
	}
	text, err := json.Marshal(o, json.Deterministic(true), jsontext.WithIndent("  "))
	if err == nil {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", text)
	}
	return err
}

// takes checks for n arguments, and otherwise shows the command's form.
func takes(n int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != n {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}
