package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// interruptible returns a context that ends on a signal, for a command that has
// work to stop and record. A later signal kills the process as usual.
func (a *app) interruptible() (context.Context, context.CancelFunc) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A closed pipe must fail a write, and not kill us in the middle of a step.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		select {
		case <-ctx.Done():
		case <-signals:
			a.signalled.Store(true)
			cancel()
			// Supervisors such as timeout(1) send their signal twice in a row.
			time.AfterFunc(time.Second, func() { signal.Stop(signals) })
		}
	}()
	return ctx, cancel
}

func (a *app) interrupted() bool { return a.signalled.Load() }
