package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cyberbrain/internal/policy"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
	"cyberbrain/internal/units"
)

// parsed is a flag whose value is read by a function.
type parsed struct {
	kind, shown string
	set         func(string) error
}

func (p *parsed) Type() string   { return p.kind }
func (p *parsed) String() string { return p.shown }
func (p *parsed) Set(s string) error {
	p.shown = s
	return p.set(s)
}

func durationFlag(cmd *cobra.Command, target *time.Duration, name, initial, help string, parse func(string) (time.Duration, error)) {
	flag := &parsed{kind: "duration", set: func(s string) (err error) {
		*target, err = parse(s)
		return err
	}}
	if initial != "" {
		_ = flag.Set(initial) // our own defaults are valid
	}
	cmd.Flags().Var(flag, name, help)
	completeFlag(cmd, name, cobra.NoFileCompletions)
}

func approvalTimeoutFlag(cmd *cobra.Command, target *time.Duration) {
	durationFlag(cmd, target, "approval-timeout", "300", "how long to wait for each approval; 0 refuses whatever would have to ask", units.ParseDuration)
}

func scopesFlag(cmd *cobra.Command, target *policy.Scopes) {
	var given []string
	cmd.Flags().Var(&parsed{kind: "list", set: func(s string) (err error) {
		given = append(given, s)
		*target, err = policy.ParseScopes(given)
		return err
	}}, "scopes", "what may be asked for, with commas or repeated: "+text.Join(policy.AllScopes()))
	completeFlag(cmd, "scopes", func(_ *cobra.Command, _ []string, typed string) (options []string, _ cobra.ShellCompDirective) {
		for _, scope := range policy.AllScopes() {
			options = append(options, typed[:strings.LastIndex(typed, ",")+1]+string(scope))
		}
		return options, cobra.ShellCompDirectiveNoFileComp
	})
}

func jsonFlag(cmd *cobra.Command, target *bool) {
	cmd.Flags().BoolVar(target, "json", false, "print JSON")
}

func periodFlags(cmd *cobra.Command, period *store.Period) {
	for name, target := range map[string]*store.Time{"since": &period.Since, "until": &period.Until} {
		cmd.Flags().Var(&parsed{kind: "time", set: func(s string) (err error) {
			target.Time, err = parseMoment(s, name == "until")
			return err
		}}, name, fmt.Sprintf("only %s this moment: a date, a date and time, or how long ago (2h)", name))
		completeFlag(cmd, name, cobra.NoFileCompletions)
	}
}

// parseMoment reads a local time. With roundUp, "until 3 May" includes that day.
func parseMoment(s string, roundUp bool) (time.Time, error) {
	if t, err := time.Parse(time.RFC3339, s); err == nil {
		return t, nil
	}
	for layout, span := range map[string]time.Duration{time.DateOnly: units.Day, "2006-01-02 15:04": time.Minute, time.DateTime: time.Second} {
		if t, err := time.ParseInLocation(layout, strings.Replace(s, "T", " ", 1), time.Local); err == nil {
			if roundUp {
				t = t.Add(span - time.Microsecond)
			}
			return t, nil
		}
	}
	ago, err := units.ParseDuration(s)
	if err != nil {
		return time.Time{}, fmt.Errorf("'%s' is not a moment such as 2026-05-03, '2026-05-03 14:30' or 2h", s)
	}
	return time.Now().Add(-ago), nil
}

func require(cmd *cobra.Command, name string) { _ = cmd.MarkFlagRequired(name) }
