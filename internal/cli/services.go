package cli

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/app"
	"github.com/fanline/fanline/internal/platform/tracing"
)

// API is the command of cmd/api.
func API() *cobra.Command {
	a := new(program)
	cmd := a.service("api", "Serve Fanline's HTTP API", "127.0.0.1:9090", func(ctx context.Context) (roles app.Roles, err error) {
		addSpareThread()
		roles.API, err = listen(ctx, "FANLINE_LISTEN", a.cfg.Listen)
		return roles, err
	})
	cmd.PreRunE = func(*cobra.Command, []string) error { return a.cfg.ValidateSecrets() }
	return cmd
}

// Worker is the command of cmd/worker.
func Worker() *cobra.Command {
	return new(program).service("worker", "Deliver posts to timelines", "127.0.0.1:9091", func(context.Context) (app.Roles, error) {
		return app.Roles{Worker: true}, nil
	})
}

// Scheduler is the command of cmd/scheduler.
func Scheduler() *cobra.Command {
	return new(program).service("scheduler", "Run Fanline's periodic duties", "127.0.0.1:9092", func(context.Context) (app.Roles, error) {
		return app.Roles{Scheduler: true}, nil
	})
}

func (a *program) service(name, short, adminAddr string, choose func(context.Context) (app.Roles, error)) *cobra.Command {
	cmd := a.root(name, short)
	cmd.Args = cobra.NoArgs
	cmd.RunE = a.withSystem(func(cmd *cobra.Command, sys *app.System, _ []string) error {
		roles, err := choose(cmd.Context())
		if err != nil {
			return err
		}
		if roles.Admin, err = listen(cmd.Context(), "FANLINE_ADMIN_LISTEN", cmp.Or(a.cfg.AdminListen, adminAddr)); err != nil {
			return err
		}
		stop, err := tracing.Export(cmd.Context(), "fanline-"+name)
		if err != nil {
			return err
		}
		defer stop()
		defer runtime.KeepAlive(paceCollector())
		a.log.Info("started", zap.String("service", name), zap.String("version", app.Version()), zap.Stringer("admin", roles.Admin.Addr()))
		return sys.Run(cmd.Context(), roles)
	})
	return cmd
}

// paceCollector has garbage collected less often while the heap is small, by a ballast that is never
// touched, and sooner when it is large, as with thousands of streams.
func paceCollector() (ballast []byte) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(70)
	}
	return make([]byte, 28<<20)
}

// addSpareThread lets Go run one thread more than a small machine has cores. A large batch takes one
// thread for copies that Go cannot interrupt, and the collector takes another to wait for it. With
// no third, every read waits too; with one, the kernel shares the cores among them.
func addSpareThread() {
	if threads := runtime.GOMAXPROCS(0); threads < 3 && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(threads + 1)
	}
}

func listen(ctx context.Context, setting, addr string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%w; set %s to a free address", err, setting)
	}
	return listener, nil
}
