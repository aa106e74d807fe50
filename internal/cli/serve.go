package cli

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	"cyberbrain/internal/brainstem"
	"cyberbrain/internal/brainstem/agents"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/text"
)

type serveOptions struct {
	port                          int
	scopes                        policy.Scopes
	approvalTimeout, agentTimeout time.Duration
	certFile, keyFile             string
}

func newServe(a *app) *cobra.Command {
	o := serveOptions{scopes: agents.DefaultScopes()}
	cmd := &cobra.Command{
		Use:   "serve [--home DIR]",
		Short: "Chat with a model whose agents run through the gate",
		Long: `Serve the chat page and the RAPP Brainstem API.

Every agent runs in the sandbox, and every call of one asks first. The model is
GitHub Copilot, or the OpenAI-compatible server at CYBERBRAIN_MODEL_URL.
Without --scopes, the scopes are ` + o.scopes.Flag() + ".",
		Example: `  cyberbrain serve
  CYBERBRAIN_MODEL_URL=http://localhost:11434/v1 cyberbrain serve
  cyberbrain serve --home ~/my-brainstem --scopes python`,
	}
	a.command(cmd, func([]string) error {
		if !cmd.Flag("port").Changed {
			o.port = brainstem.Port(a.settings.Getenv)
		}
		return o.run(a)
	})
	homeFlag(a, cmd)
	cmd.Flags().IntVar(&o.port, "port", brainstem.DefaultPort, "the port; the variable PORT sets it too, and 0 takes a free one")
	scopesFlag(cmd, &o.scopes)
	approvalTimeoutFlag(cmd, &o.approvalTimeout)
	durationFlag(cmd, &o.agentTimeout, "agent-timeout", fmt.Sprint(agents.DefaultTimeout.Seconds()), "how long one call of an agent may run", action.ParseTimeout)
	cmd.Flags().StringVar(&o.certFile, "tls-cert", "", "serve HTTPS with this certificate `file`")
	cmd.Flags().StringVar(&o.keyFile, "tls-key", "", "the `file` of its private key")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	return cmd
}

func homeFlag(a *app, cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.flags.Home, "home", "", "the Brainstem `folder`; its .env is read (default brainstem in the data directory)")
	_ = cmd.MarkFlagDirname("home")
}

func (o *serveOptions) configure(a *app) (c brainstem.Config, err error) {
	if o.port < 0 || o.port > 65535 {
		return c, usage("--port must be from 0 to 65535")
	}
	if o.certFile != "" {
		certificate, err := tls.LoadX509KeyPair(o.certFile, o.keyFile)
		if err != nil {
			return c, hint.With(fmt.Errorf("cannot load the certificate: %w", err), "check --tls-cert and --tls-key")
		}
		c.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	if err := a.create(); err != nil {
		return c, err
	}
	if c.Account, c.Model, err = a.connect(); err != nil {
		return c, err
	}
	c.Home = agents.NewHome(a.settings, credentials(c.Account, c.Model))
	c.Home.Scopes, c.Home.Timeout = o.scopes, o.agentTimeout
	c.Gate, c.ApprovalTimeout, c.Log = a.gate, o.approvalTimeout, slog.New(slog.NewTextHandler(a.stderr, nil))
	c.Announce = func(line string) { a.say("%s", line) }
	c.Asked = func(r approvals.Record) { fmt.Fprint(a.stdout, a.asking("["+r.Step+"] ", r)) }
	return c, nil
}

func (o *serveOptions) run(a *app) error {
	config, err := o.configure(a)
	if err != nil {
		return err
	}
	ctx, stop := a.interruptible()
	defer stop()
	server, err := brainstem.New(config)
	if err != nil {
		return err
	}
	listener, address, err := server.Listen(o.port)
	if err != nil {
		return err
	}
	a.say("brainstem scopes: %s", o.scopes)
	a.say("Serving %s at %s", config.Home.Dir, address)
	a.say("To chat and approve in a browser, open this link and keep it to yourself:")
	a.say("  %s/#approver=%s", address, server.ApproverKey)
	if server.OnLAN() && config.TLS == nil {
		a.warn(hint.With(errors.New("LAN mode over plain HTTP lets others on the network read the chat and its keys"), "add --tls-cert and --tls-key"))
	}
	if _, err := os.Stat(filepath.Join(config.Home.Dir, ".env")); err == nil && a.flags.Home == "" {
		a.warn(hint.With(errors.New("the home's .env was not read, since no env file is read unasked"), "add --home %s", text.Quote(config.Home.Dir)))
	}
	return server.Serve(ctx, listener)
}
