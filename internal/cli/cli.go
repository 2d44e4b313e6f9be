// Package cli builds the command lines of the four programs.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/redis/go-redis/v9"
	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/platform/config"
)

// Main runs a command until it ends or is signalled, and exits with its status.
func Main(cmd *cobra.Command) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	if err := cmd.ExecuteContext(ctx); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", cmd.Name(), err)
		os.Exit(1)
	}
}

// program is what every command of a program shares. It is filled in before any of them runs.
type program struct {
	cfg config.Config
	log *zap.Logger
}

// root returns a program's top command, which takes every setting as a flag.
func (a *program) root(name, short string) *cobra.Command {
	settings := a.cfg.Flags()
	cmd := &cobra.Command{
		Use: name, Short: short, Version: app.Version(), SilenceUsage: true, SilenceErrors: true,
		Long: short + ".\n\nEach setting is also read from the environment: --timeline-cap is FANLINE_TIMELINE_CAP.",
		PersistentPreRunE: func(*cobra.Command, []string) (err error) {
			if err := a.cfg.ReadEnv(settings); err != nil {
				return err
			}
			a.log, err = newLogger(a.cfg.LogLevel)
			return err
		},
	}
	cmd.PersistentFlags().AddFlagSet(settings)
	return cmd
}

// withSystem makes a command's RunE from a function that needs the connections.
func (a *program) withSystem(run func(cmd *cobra.Command, sys *app.System, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		sys, err := app.Open(cmd.Context(), a.cfg, a.log)
		if err != nil {
			return err
		}
		defer sys.Close()
		return run(cmd, sys, args)
	}
}

func newLogger(level string) (log *zap.Logger, err error) {
	cfg := zap.NewProductionConfig()
	cfg.DisableStacktrace, cfg.DisableCaller = true, true
	cfg.EncoderConfig.EncodeTime = zapcore.ISO8601TimeEncoder
	if cfg.Level, err = zap.ParseAtomicLevel(level); err != nil {
		return nil, fmt.Errorf("FANLINE_LOG_LEVEL is %q; it must be debug, info, warn or error", level)
	}
	if log, err = cfg.Build(); err == nil {
		redis.SetLogger(redisLogger{log.Sugar()})
	}
	return log, err
}

// redisLogger demotes the Redis client's messages, which repeat errors that callers report.
type redisLogger struct{ log *zap.SugaredLogger }

func (l redisLogger) Printf(_ context.Context, format string, args ...any) {
	l.log.Debugf(format, args...)
}
