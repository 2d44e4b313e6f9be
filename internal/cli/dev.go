package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/dev/demo"
	"github.com/fanline/fanline/internal/dev/localdb"
)

// devRun is one run of `fanline dev`.
type devRun struct {
	*program
	cmd  *cobra.Command
	dir  string
	demo bool

	roles   app.Roles
	keyWord string // the API key as a shell word, which never spells out a key that the user set
}

func (a *program) dev() *cobra.Command {
	d := &devRun{program: a}
	d.cmd = &cobra.Command{
		Use: "dev", Short: "Run the whole system on a private Postgres and Redis", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := d.run(cmd.Context())
			if errors.Is(err, context.Canceled) {
				return nil // stopped while starting
			}
			return err
		},
	}
	d.cmd.Flags().StringVar(&d.dir, "dir", ".fanline", "where to keep the data")
	d.cmd.Flags().BoolVar(&d.demo, "demo", false, "show the system at work on generated data, in a directory that is removed on exit")
	return d.cmd
}

func (d *devRun) run(ctx context.Context) (err error) {
	if d.cfg.PostgresURL+d.cfg.RedisURL+d.cfg.QueueRedisURL != "" {
		d.say("Ignoring the Postgres and Redis URLs that are set: dev runs its own servers.")
	}
	if d.roles.API, err = listen(ctx, "FANLINE_LISTEN", d.cfg.Listen); err != nil {
		return err
	}
	defer d.roles.API.Close()
	if d.roles.Admin, err = listen(ctx, "FANLINE_ADMIN_LISTEN", cmp.Or(d.cfg.AdminListen, "127.0.0.1:9090")); err != nil {
		return err
	}
	defer d.roles.Admin.Close()

	if d.demo {
		if d.dir, err = d.scratchDir(); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(d.dir)) }()
	}
	d.say("Starting Postgres and Redis in %s", d.dir)
	postgres, err := localdb.StartPostgres(ctx, d.dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, postgres.Stop()) }()
	redis, err := localdb.StartRedis(ctx, d.dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, redis.Stop()) }()

	d.cfg.RedisURL, d.cfg.QueueRedisURL = redis.URL(), ""
	if d.cfg.PostgresURL, err = postgres.CreateDatabase(ctx, "fanline"); err != nil {
		return err
	}
	if _, err := d.migrateSchema(d.cmd); err != nil {
		return err
	}
	if err := d.chooseSecrets(); err != nil {
		return err
	}
	return d.serve(ctx)
}

// scratchDir keeps a demo's data apart from any that is meant to last.
func (d *devRun) scratchDir() (string, error) {
	if !d.cmd.Flags().Changed("dir") {
		return os.MkdirTemp("", "fanline-demo-")
	}
	if err := os.MkdirAll(d.dir, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(d.dir, "demo-")
}

// chooseSecrets falls back on the directory's own key and token secret.
func (d *devRun) chooseSecrets() error {
	key, keyErr := localdb.Secret(filepath.Join(d.dir, "api-key"))
	secret, secretErr := localdb.Secret(filepath.Join(d.dir, "token-secret"))
	d.keyWord = "$FANLINE_KEY"
	if len(d.cfg.APIKeys) == 0 {
		d.cfg.APIKeys, d.keyWord = []string{key}, key
	}
	if len(d.cfg.TokenSecrets) == 0 {
		d.cfg.TokenSecrets = []string{secret}
	}
	return cmp.Or(keyErr, secretErr, d.cfg.ValidateSecrets())
}

// exports is a shell script that points curl and the other commands at this run.
func (d *devRun) exports() (script []byte) {
	for _, v := range [][2]string{
		{"URL", baseURL(d.roles.API)},
		{"KEY", d.cfg.APIKeys[0]},
		{"POSTGRES_URL", d.cfg.PostgresURL},
		{"REDIS_URL", d.cfg.RedisURL},
		{"QUEUE_REDIS_URL", ""},
		{"TOKEN_SECRETS", strings.Join(d.cfg.TokenSecrets, ",")},
	} {
		script = fmt.Appendf(script, "export FANLINE_%s=%s\n", v[0], shellWord(v[1]))
	}
	return script
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

func (d *devRun) serve(ctx context.Context) error {
	sys, err := app.Open(ctx, d.cfg, d.log)
	if err != nil {
		return err
	}
	defer sys.Close()
	// The servers' ports change with each run, so the file lasts only as long.
	env := filepath.Join(d.dir, "env")
	if err := os.WriteFile(env, d.exports(), 0o600); err != nil {
		return err
	}
	defer func() { _ = os.Remove(env) }()

	group, ctx := errgroup.WithContext(ctx)
	d.roles.Worker, d.roles.Scheduler = true, true
	group.Go(func() error { return sys.Run(ctx, d.roles) })
	group.Go(func() error {
		if !d.demo {
			d.welcome(env)
			return nil
		}
		show := demo.New(baseURL(d.roles.API), d.cfg.APIKeys[0], d.cmd.OutOrStdout())
		if err := show.Run(ctx, app.NewImporter(sys.DB, d.cfg)); err != nil {
			return err
		}
		show.Suggest(d.keyWord)
		d.welcome(env)
		show.Trickle(ctx, d.log)
		return nil
	})
	return group.Wait()
}

func (d *devRun) welcome(env string) {
	d.say(`
Fanline is running. Stop it with Ctrl-C.
  API      %[1]s (described at /openapi.json)
  API key  %[2]s
  Console  %[1]s/console/ (any user name, with the key as password)
  Queues   %[1]s/asynqmon/ (the same)
  Metrics  %[3]s/metrics
To set FANLINE_URL, FANLINE_KEY and what other fanline commands need:  . %[4]s`, baseURL(d.roles.API), d.keyWord, baseURL(d.roles.Admin), shellWord(env))
}

func (d *devRun) say(format string, args ...any) {
	fmt.Fprintf(d.cmd.OutOrStdout(), format+"\n", args...)
}

// baseURL is where this machine reaches a listener.
func baseURL(listener net.Listener) string {
	if addr, ok := listener.Addr().(*net.TCPAddr); ok && addr.IP.IsUnspecified() {
		return fmt.Sprintf("http://127.0.0.1:%d", addr.Port)
	}
	return "http://" + listener.Addr().String()
}
