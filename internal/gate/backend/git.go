package backend

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cyberbrain/internal/action"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/sandbox"
)

// GitUsername is the variable that says whose password a secret is.
const GitUsername = "GIT_USERNAME"

func prepareGit(r *action.Request, m *Machine) (err error) {
	if r.Interpreter, err = m.Plan.LookPath("git", r.SearchPath); err != nil {
		return hint.With(err, "install git")
	}
	return nil
}

func gitCommand(r *action.Request) sandbox.Command {
	return sandbox.Command{Argv: append([]string{r.Interpreter}, r.Args...)}
}

// GitConfig is the system config of git in any sandbox: an identity, and a
// helper that offers a secret as the password, so that no URL needs to hold it.
func GitConfig(r *action.Request) []byte {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	// Housekeeping in the background would be killed with the step, and leave locks.
	config := fmt.Appendf(nil, "[user]\nname = \"%s\"\nemail = \"%s\"\n[safe]\ndirectory = *\n[gc]\nautoDetach = false\n[maintenance]\nautoDetach = false\n",
		quote(cmp.Or(r.GitName, action.GitName)), quote(cmp.Or(r.GitEmail, action.GitEmail)))
	password := slices.Index(r.Secrets, "GIT_TOKEN")
	if password < 0 && r.Action == action.ExecuteGit {
		password = slices.IndexFunc(r.Secrets, func(name string) bool { return name != GitUsername })
	}
	if password < 0 {
		return config
	}
	helper := `!f() { grep -q ^username= || printf 'username=%s\n' "${GIT_USERNAME:-x-access-token}"; printf 'password=%s\n' "$` + r.Secrets[password] + `"; }; f`
	return fmt.Appendf(config, "[credential]\nhelper = \"%s\"\n", quote(helper))
}
