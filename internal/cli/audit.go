package cli

import (
	"bufio"
	"cmp"
	"encoding/hex"
	"strings"

	"github.com/spf13/cobra"

	"cyberbrain/internal/audit"
	"cyberbrain/internal/store"
)

func newAudit(a *app) *cobra.Command {
	return group("audit", "Export and verify the audit trail", newAuditExport(a), newAuditVerify(a), newAuditHead(a))
}

func newAuditExport(a *app) *cobra.Command {
	var period store.Period
	cmd := a.command(&cobra.Command{
		Use:     "export",
		Short:   "Write the audit as JSON Lines that verify without cyberbrain",
		Example: "  cyberbrain audit export > audit.jsonl\n  cyberbrain audit export --since 1d | jq .event",
	}, func([]string) error {
		if err := a.open(); err != nil {
			return err
		}
		count := 0
		if a.gate.DB != nil {
			out := bufio.NewWriterSize(a.stdout, 64<<10)
			var err error
			count, err = audit.Export(a.gate.DB, out, period)
			if err = cmp.Or(err, out.Flush()); err != nil {
				return err
			}
		}
		if count == 0 {
			a.remark("%s", a.nothing("audit entries"))
		}
		return nil
	})
	periodFlags(cmd, &period)
	return cmd
}

func newAuditVerify(a *app) *cobra.Command {
	var head string
	cmd := a.command(&cobra.Command{
		Use:     "verify",
		Short:   "Check the hash chain, and name the first bad entry",
		Example: "  cyberbrain audit verify\n  cyberbrain audit verify --head \"$(cat head.txt)\"",
	}, func([]string) error {
		open := a.open
		if head != "" {
			open = a.openExisting // a store that is gone is a chain cut short
		}
		if err := open(); err != nil {
			return err
		}
		if a.gate.DB == nil {
			a.say("%s", a.nothing("audit entries to verify"))
			return nil
		}
		report, err := audit.Verify(a.gate.DB, head)
		if err == nil {
			a.say("The audit chain in %s verifies: %d entries, head %s", a.settings.DB, report.Entries, report.Head)
		}
		return err
	})
	cmd.Flags().Var(&parsed{kind: "hash", set: func(s string) error {
		head = strings.TrimSpace(s)
		if sum, err := hex.DecodeString(head); err != nil || len(sum) != 32 {
			return usage("expected the 64 characters that 'audit head' printed")
		}
		return nil
	}}, "head", "also require this earlier head to be in the chain, which catches one cut short or rebuilt")
	return cmd
}

func newAuditHead(a *app) *cobra.Command {
	return a.command(&cobra.Command{
		Use:     "head",
		Short:   "Print the hash of the last entry, to keep somewhere else",
		Example: "  cyberbrain audit head > /mnt/backup/head.txt",
	}, func([]string) (err error) {
		if err := a.open(); err != nil {
			return err
		}
		count, head := int64(0), audit.Genesis
		if a.gate.DB != nil {
			if count, head, err = audit.Head(a.gate.DB); err != nil {
				return err
			}
		}
		if count == 0 {
			a.remark("%s", a.nothing("audit entries"))
		}
		a.say("%s", head)
		return nil
	})
}
