package cli

import (
	"github.com/spf13/cobra"

	"cyberbrain/internal/version"
)

func newVersion(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  cyberbrain version",
		Args: noArguments, ValidArgsFunction: cobra.NoFileCompletions,
		Run: func(*cobra.Command, []string) {
			a.started = true
			a.say("cyberbrain %s", version.String())
		},
	}
}
