// Manual writes the command reference to standard output or, given a folder, the man pages there.
package main

import (
	"fmt"
	"io"
	"log"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"cyberbrain/internal/cli"
	"cyberbrain/internal/version"
)

func main() {
	root := cli.Commands()
	if len(os.Args) == 1 {
		reference(os.Stdout, root)
		return
	}
	root.DisableAutoGenTag = true
	if err := doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "cyberbrain " + version.Number, Manual: "User Commands"}, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func reference(w io.Writer, root *cobra.Command) {
	fmt.Fprintf(w, "# Commands\n\n`make docs` writes this page from the commands. Every command takes:\n\n```text\n%s```\n", root.PersistentFlags().FlagUsages())
	describe(w, root)
}

func describe(w io.Writer, cmd *cobra.Command) {
	if cmd.Name() == "completion" { // the help of each shell is long, and says how to load it there
		fmt.Fprintf(w, "\n## completion\n\n%s: bash, zsh, fish or powershell. See `cyberbrain completion SHELL --help`.\n", cmd.Short)
		return
	}
	if cmd.HasSubCommands() {
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() {
				describe(w, sub)
			}
		}
		return
	}
	cmd.DisableFlagsInUseLine = true
	fmt.Fprintf(w, "\n## %s\n\n%s.\n\n```text\n%s\n", cmd.CommandPath()[len("cyberbrain "):], cmd.Short, cmd.UseLine())
	for _, part := range []string{cmd.Long + "\n", cmd.NonInheritedFlags().FlagUsages(), cmd.Example + "\n"} {
		if len(part) > 1 {
			fmt.Fprint(w, "\n", part)
		}
	}
	fmt.Fprintln(w, "```")
}
