package app

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/httpapi"
)

// drainTimeout is how long requests under way may take to finish on shutdown.
const drainTimeout = 20 * time.Second

// idleTimeout outlasts the 600 s for which Google's load balancer keeps an idle connection. Were
// the server to close first, a request could be sent on a closing connection and get a 502.
const idleTimeout = 620 * time.Second

// Roles is what one process does. Nil listeners are not served.
type Roles struct {
	API, Admin        net.Listener
	Worker, Scheduler bool
}

// Run plays the roles until ctx ends or one fails, and then lets work under way finish.
func (s *System) Run(ctx context.Context, roles Roles) error {
	if err := s.eachLease(ctx, s.renew); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.eachLease(ctx, s.keepRenewing) })
	loop := func(run func(context.Context)) {
		group.Go(func() error { run(ctx); return nil })
	}
	_ = s.Fanout.ClaimRedis(ctx) // Watch reports a failure, and keeps trying
	loop(func(ctx context.Context) { s.Timelines.Watch(ctx, s.Fanout.ClaimRedis, s.Log) })
	loop(func(ctx context.Context) { s.DB.Tend(ctx, s.Log) })
	if roles.Admin != nil {
		group.Go(func() error { return s.serve(ctx, roles.Admin, s.admin()) })
	}
	if roles.API != nil {
		group.Go(func() error { return s.serve(ctx, roles.API, s.site(ctx)) })
		loop(s.Live.Run)
		loop(func(ctx context.Context) { s.Standbys.Watch(ctx, s.Log) })
		if s.Meter != nil {
			loop(func(ctx context.Context) { s.Meter.Run(ctx, s.Config.SchedulerInterval, s.Log) })
		}
	}
	if roles.Scheduler {
		for _, duty := range s.Duties() {
			loop(func(ctx context.Context) { s.Repeat(ctx, duty) })
		}
	}
	if roles.API != nil || roles.Scheduler {
		loop(s.Fanout.KeepCheckpoints)
	}
	for _, name := range queue.Names {
		if roles.API != nil || roles.Scheduler {
			loop(s.Fanout.Dispatcher(name).Run)
		}
		if roles.Worker {
			group.Go(func() error { return s.Fanout.Work(ctx, name) })
		}
	}
	return group.Wait()
}

func (s *System) serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		WriteTimeout:      time.Minute,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    64 << 10,
		ConnContext:       httpapi.ConnContext,
		ErrorLog:          zap.NewStdLog(s.Log),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(httpapi.Listener{Listener: listener}) }()
	select {
	case err := <-failed:
		return fmt.Errorf("serve %s: %w", listener.Addr(), err)
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if err := server.Shutdown(drain); err != nil {
		return errors.Join(err, server.Close())
	}
	return nil
}
