// Package cli is the command line. Each command parses, calls and prints; what
// goes to which stream, and how untrusted text is shown, is settled in print.go.
package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"

	"cyberbrain/internal/gate"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/settings"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
	"cyberbrain/internal/version"
)

// Exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// exitCode ends a command that has already said all there is to say.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// usageError is wrong usage that shows only once the command has started.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usage(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// app is one invocation.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	flags    settings.Flags
	settings *settings.Settings
	gate     *gate.Gate
	// started is set once the arguments have been accepted.
	started bool
	// failureCode is the exit code of an error.
	failureCode int
	// signalled is set by interruptible.
	signalled atomic.Bool
}

// Main runs one command and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	out := &checkedWriter{w: stdout}
	a := &app{stdin: stdin, stdout: out, stderr: stderr, failureCode: exitFailed}
	defer a.close()
	root := newRoot(a)
	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(stderr)
	tightenBuiltins(root)
	cmd, err := root.ExecuteC()
	if err == nil && out.failure() != nil {
		err = fmt.Errorf("the output could not be written: %w", out.failure())
	}
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	if _, ok := errors.AsType[usageError](err); ok || !a.started {
		if hint.Of(err) == "" {
			err = hint.With(err, "see '%s --help'", cmd.CommandPath())
		}
		a.report(err)
		return exitUsage
	}
	if a.report(err); a.interrupted() {
		return exitInterrupted
	}
	return a.failureCode
}

// Commands returns every command, for the manual.
func Commands() *cobra.Command {
	root := newRoot(&app{})
	root.InitDefaultCompletionCmd()
	return root
}

func newRoot(a *app) *cobra.Command {
	root := group("cyberbrain", "Let scripts and AI agents work on your machine while you stay in charge",
		newPlan(a), newRun(a), newExec(a), newMCP(a), newServe(a), newLogin(a), newAgents(a), newStatus(a), newLogs(a), newApprovals(a), newChanges(a), newPolicy(a), newAudit(a),
		newWorkspace(a), newDoctor(a), newVersion(a))
	root.Long = `Let scripts and AI agents work on your machine while you stay in charge.

Every action passes one gate: scope, policy, your approval, a Bubblewrap
sandbox, and an audit trail.`
	root.Example = `  cyberbrain doctor check
  cyberbrain plan --id hello --shell 'echo hello'
  cyberbrain run --id hello --scopes shell    # waits for you
  cyberbrain approvals pending                # in a second terminal
  cyberbrain approvals approve ID`
	root.Version, root.SilenceErrors, root.SilenceUsage = version.String(), true, true
	root.SetVersionTemplate("cyberbrain {{.Version}}\n")
	flags := root.PersistentFlags()
	flags.StringVar(&a.flags.DataDir, "data-dir", "", "keep state in this `folder` (default $CYBERBRAIN_DATA_DIR, or ~/.local/share/cyberbrain)")
	flags.StringVar(&a.flags.DB, "db", "", "use this database `file` (default $CYBERBRAIN_DB_PATH, or cyberbrain.db in the data directory)")
	flags.StringVar(&a.flags.EnvFile, "env-file", "", "read variables from this `file`; the real environment wins")
	_ = root.MarkPersistentFlagDirname("data-dir")
	return root
}

// tightenBuiltins makes an unknown shell or help topic wrong usage; cobra exits 0.
func tightenBuiltins(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "completion":
			cmd.Args, cmd.RunE = root.Args, root.RunE
		case "help":
			cmd.Args = func(_ *cobra.Command, topic []string) error {
				found, rest, _ := root.Find(topic)
				return root.Args(found, rest)
			}
		}
	}
}

// group is a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			var names []string
			for _, sub := range cmd.Commands() {
				if !sub.Hidden {
					names = append(names, sub.Name())
				}
			}
			return hint.With(fmt.Errorf("'%s' has no command '%s'", cmd.CommandPath(), args[0]), "%s", text.Choose(args[0], names))
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

// command finishes cmd with its run function, which finds the settings loaded.
// It takes no arguments unless cmd says so.
func (a *app) command(cmd *cobra.Command, run func(args []string) error) *cobra.Command {
	if cmd.Args == nil {
		cmd.Args, cmd.ValidArgsFunction = noArguments, cobra.NoFileCompletions
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		// An unset shell variable must not quietly select the default store.
		for _, name := range []string{"data-dir", "db", "env-file", "home"} {
			if flag := cmd.Flag(name); flag != nil && flag.Changed && flag.Value.String() == "" {
				return usage("--%s is empty", name)
			}
		}
		a.started = true
		if a.settings, err = settings.Load(a.flags); err != nil {
			return err
		}
		return run(args)
	}
	return cmd
}

func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	err := fmt.Errorf("'%s' takes no arguments, and got '%s'", cmd.CommandPath(), args[0])
	if cmd.Flag("id") != nil && !cmd.Flag("id").Changed {
		return hint.With(err, "name a roadmap with --id %s", text.Quote(args[0]))
	}
	return err
}

// arguments accepts the arguments that the command's usage line names.
func arguments(cmd *cobra.Command, args []string) error {
	_, names, _ := strings.Cut(cmd.Use, " ")
	if len(args) == 0 || len(args) > 1 && !strings.HasSuffix(names, "...") {
		return fmt.Errorf("expected: %s %s", cmd.CommandPath(), names)
	}
	return nil
}

// openIfPresent opens the store if there is one; a.gate.DB is nil if not.
func (a *app) openIfPresent() error {
	db, err := store.Open(a.settings.DB)
	if errors.Is(err, store.ErrMissing) {
		err = nil
	}
	return a.use(db, err)
}

// open is openIfPresent for a command that reads: a --db that is not there is a typo.
func (a *app) open() error {
	if a.flags.DB != "" {
		return a.openExisting()
	}
	return a.openIfPresent()
}

// openExisting is open for a command that has nothing to do without a store.
func (a *app) openExisting() error {
	db, err := store.Open(a.settings.DB)
	if errors.Is(err, store.ErrMissing) {
		return hint.With(err, "it does not exist until something has run; use the same --data-dir or --db as that command")
	}
	return a.use(db, err)
}

// create opens the store, making it if need be.
func (a *app) create() error {
	if err := a.settings.MakeDataDir(); err != nil {
		return err
	}
	return a.use(store.Create(a.settings.DB))
}

func (a *app) use(db *store.DB, err error) error {
	if err != nil {
		return err
	}
	if a.gate = gate.New(a.settings, db); db != nil {
		a.gate.Warn = a.warn
		if err := a.gate.Tidy(); err != nil {
			a.warn(fmt.Errorf("could not tidy the store: %w", err))
		}
	}
	return nil
}

func (a *app) close() {
	if a.gate == nil {
		return
	}
	if a.gate.Close(); a.gate.DB != nil {
		a.gate.DB.Close()
	}
}
