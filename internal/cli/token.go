package cli

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/fanline/fanline/internal/platform/auth"
	"github.com/fanline/fanline/internal/platform/ids"
)

func (a *program) token() *cobra.Command {
	cmd := &cobra.Command{Use: "token USER", Short: "Sign a token that opens one user's home routes", Args: takes(1)}
	ttl := cmd.Flags().Duration("ttl", time.Hour, "how long the token lasts")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(a.cfg.TokenSecrets) == 0 {
			return errors.New("FANLINE_TOKEN_SECRETS is required, as the API has it; the first secret signs")
		}
		if *ttl < time.Second {
			return fmt.Errorf("--ttl is %v; it must be 1s or more", *ttl)
		}
		if err := ids.CheckName("USER", args[0]); err != nil {
			return err
		}
		now := time.Now()
		t := signedToken{User: args[0], Expires: now.Add(*ttl).UTC().Truncate(time.Second)}
		if t.Token, err = (auth.Token{User: t.User, Issued: now, Expires: t.Expires}).Sign(a.cfg.TokenSecrets[0]); err != nil {
			return err
		}
		return present(cmd, t)
	}
	return cmd
}

type signedToken struct {
	Token   string    `json:"token"`
	User    string    `json:"user"`
	Expires time.Time `json:"expires_at"`
}

func (t signedToken) describe(w io.Writer) { fmt.Fprintln(w, t.Token) }
