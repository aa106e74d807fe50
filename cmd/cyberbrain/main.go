// Cyberbrain lets scripts and AI agents do real work on a Linux machine while
// its owner stays in charge.
package main

import (
	"os"

	"cyberbrain/internal/cli"
	"cyberbrain/internal/sandbox"
)

func main() {
	sandbox.BeHelperIfAsked()
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
