package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"cyberbrain/internal/doctor"
	"cyberbrain/internal/text"
)

func newDoctor(a *app) *cobra.Command {
	var asJSON, strict bool
	check := a.command(&cobra.Command{
		Use:   "check",
		Short: "Check that this machine can run steps",
		Long: `Check that this machine can run steps, by starting the real sandbox.

It creates, migrates and changes nothing, contacts no provider, and prints no
variable's value. It exits 1 if a check fails.`,
		Example: "  cyberbrain doctor check\n  cyberbrain doctor check --strict --json",
	}, func([]string) error {
		report := doctor.Run(context.Background(), a.settings, strict)
		if asJSON {
			if err := a.printJSON(report); err != nil {
				return err
			}
		} else {
			printChecks(a, report)
		}
		if !report.OK {
			return exitCode(exitFailed)
		}
		return nil
	})
	jsonFlag(check, &asJSON)
	check.Flags().BoolVar(&strict, "strict", false, "exit 1 on a warning too")
	return group("doctor", "Check this installation", check)
}

func printChecks(a *app, report doctor.Report) {
	count := map[doctor.Status]int{}
	for _, c := range report.Checks {
		count[c.Status]++
		fmt.Fprintf(a.stdout, "%s  %-18s %s\n", c.Status, c.Name, text.Visible(c.Detail))
	}
	a.say("")
	a.say("%d pass, %d warn, %d fail. %s", count[doctor.Pass], count[doctor.Warn], count[doctor.Fail], report.Notice)
}
