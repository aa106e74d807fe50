package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"cyberbrain/internal/action"
	"cyberbrain/internal/approvals"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/mcp"
)

func newMCP(a *app) *cobra.Command {
	server := &mcp.Server{}
	var workspace string
	cmd := a.command(&cobra.Command{
		Use:   "mcp --scopes SCOPES [--workspace FOLDER]",
		Short: "Offer the actions to another program's agent, over MCP",
		Long: `Serve the Model Context Protocol on standard input and output. Your agent's
program starts this command; you decide in a terminal, with "approvals watch".

The tools are the actions that the scopes allow, all in one workspace. Switch off
the agent's own shell and file tools, or it can go round the gate.`,
		Example: "  cyberbrain mcp --scopes shell,python,read_file,write_file --workspace ~/src/shop",
	}, func([]string) error { return serveMCP(a, server, workspace) })
	scopesFlag(cmd, &server.Scopes)
	approvalTimeoutFlag(cmd, &server.ApprovalTimeout)
	cmd.Flags().StringVar(&workspace, "workspace", "", "the `folder` to work in (default the current one if it is a workspace, or else none)")
	durationFlag(cmd, &server.Patience, "patience", "", "how long a call is held before it returns its request id (default 45s)", action.ParseTimeout)
	completeFlag(cmd, "workspace", a.completer(a.workspaceNames))
	return cmd
}

func serveMCP(a *app, server *mcp.Server, workspace string) error {
	if len(server.Scopes) == 0 {
		return usage("give --scopes: they decide which tools there are")
	}
	folder, err := fromHere(cmp.Or(workspace, "."))
	if err = cmp.Or(err, a.create()); err != nil {
		return err
	}
	if server.Workspace, err = a.gate.Workspaces.Resolve(folder); err != nil {
		if server.Workspace = ""; workspace != "" {
			return err
		}
		a.remark("cyberbrain: there is no workspace, so files are thrown away: %s; %s", err.Error(), hint.Of(err))
	}
	ctx, stop := a.interruptible()
	defer stop()
	var log console
	defer log.finish(ctx)
	a.gate.Serving = true
	server.Gate, server.Patience = a.gate, cmp.Or(server.Patience, mcp.DefaultPatience)
	server.Asked = func(r approvals.Record) { log.print(a.stderr, a.asking("cyberbrain: ", r)) }
	return server.Serve(ctx, a.stdin, a.stdout)
}
