package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"cyberbrain/internal/hint"
	"cyberbrain/internal/model"
	"cyberbrain/internal/model/copilot"
	"cyberbrain/internal/text"
	"cyberbrain/internal/workspace"
)

// connect returns the model that the settings choose. The gate must be open.
func (a *app) connect() (*copilot.Account, *model.Client, error) {
	account := &copilot.Account{Dir: a.settings.Home, Getenv: a.settings.Getenv, FindGH: func() string { return a.gate.Workspaces.LookPath("gh") }}
	client, err := copilot.Connect(account, a.gate.Upstream())
	return account, client, err
}

// credentials lists the model's tokens, gh's too if Copilot is the model.
func credentials(account *copilot.Account, client *model.Client) []string {
	if client.Provider == model.Provider(account) {
		account.Status()
	}
	return account.Credentials()
}

type loginOptions struct{ withToken, fromGH, out bool }

func newLogin(a *app) *cobra.Command {
	var o loginOptions
	cmd := a.command(&cobra.Command{
		Use:   "login",
		Short: "Sign in to GitHub Copilot",
		Long: `Sign in to GitHub Copilot, and keep the token in the home folder.

With no flag it shows a code to type at GitHub, which needs the client id of a
GitHub app of your own in CYBERBRAIN_GITHUB_CLIENT_ID. A model at
CYBERBRAIN_MODEL_URL needs no sign-in.`,
		Example: "  gh auth login && cyberbrain login --gh\n  cyberbrain login --with-token < token.txt\n  cyberbrain login --out",
	}, func([]string) error { return o.run(a) })
	homeFlag(a, cmd)
	cmd.Flags().BoolVar(&o.withToken, "with-token", false, "read a GitHub token from standard input")
	cmd.Flags().BoolVar(&o.fromGH, "gh", false, "use the token of the gh program")
	cmd.Flags().BoolVar(&o.out, "out", false, "sign out, deleting the saved tokens")
	cmd.MarkFlagsMutuallyExclusive("with-token", "gh", "out")
	return cmd
}

func (o *loginOptions) run(a *app) error {
	if err := a.openIfPresent(); err != nil {
		return err
	}
	account, client, err := a.connect()
	if err != nil {
		return err
	}
	account.SavedOnly, client.Provider = true, account
	if o.out {
		if err = account.SignOut(); err == nil {
			a.say("Signed out: %s holds no token now.", a.settings.Home)
		}
		return err
	}
	if err := a.gate.Workspaces.CheckOutside(workspace.Real(a.settings.Home)); err != nil {
		return err
	}
	if err := o.signIn(a, account, client); err != nil {
		if denied, ok := errors.AsType[*copilot.NoAccessError](err); ok {
			return hint.With(fmt.Errorf("%s has no access to Copilot", denied.User), "get a Copilot plan, use another account, or set CYBERBRAIN_MODEL_URL")
		}
		return err
	}
	a.say("Signed in. The token is in %s, and the model is %s.", a.settings.Home, client.Current(context.Background()))
	for _, name := range []string{"CYBERBRAIN_MODEL_URL", "GITHUB_TOKEN"} {
		if a.settings.Getenv(name) != "" {
			a.warn(fmt.Errorf("%s is set, and serve uses that instead", name))
		}
	}
	return nil
}

func (o *loginOptions) signIn(a *app, account *copilot.Account, client *model.Client) error {
	if !o.withToken && !o.fromGH {
		return signInWithCode(a, account)
	}
	token, err := o.token(a, account)
	if err != nil {
		return err
	}
	return account.SignIn(context.Background(), token, client)
}

func (o *loginOptions) token(a *app, account *copilot.Account) (string, error) {
	if o.fromGH {
		if token := account.GHToken(); token != "" {
			return token, nil
		}
		return "", hint.With(errors.New("gh is not installed, or has no token"), "run: gh auth login")
	}
	if keyboard, ok := terminal(a.stdin); ok {
		fmt.Fprint(a.stderr, "Token: ")
		defer fmt.Fprintln(a.stderr)
		token, err := term.ReadPassword(keyboard)
		return string(token), err
	}
	raw, err := text.ReadAll(a.stdin, "the token", 64<<10)
	if err == nil {
		raw, err = text.Decode(raw, "the token")
	}
	return string(raw), err
}

func signInWithCode(a *app, account *copilot.Account) error {
	ctx, stop := a.interruptible()
	defer stop()
	code, err := account.StartLogin(ctx)
	if errors.Is(err, copilot.ErrNoClientID) {
		return hint.With(err, "after 'gh auth login', add --gh; or add --with-token")
	} else if err != nil {
		return err
	}
	defer account.Close()
	a.say("Open %s and enter the code %s", code.URI, code.UserCode)
	for ctx.Err() == nil {
		if _, pending, outcome := account.Login(); !pending {
			if outcome == nil {
				_, outcome = account.Endpoint(ctx)
			}
			return outcome
		}
		time.Sleep(50 * time.Millisecond)
	}
	return errors.New("the sign-in was interrupted")
}
