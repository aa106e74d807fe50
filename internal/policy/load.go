package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"cyberbrain/internal/action"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/settings"
	"cyberbrain/internal/text"
	"cyberbrain/internal/units"
)

const maxFile = 1 << 20

// Load reads the policy file, or returns the default if there is none. Any fault
// is an error: a rule must never be lost quietly. locate gives the real path of
// a workspace.
func Load(path string, locate func(name string) (string, error)) (*Policy, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return Default(), nil
	}
	raw, err := text.ReadFile(path, maxFile)
	if err != nil {
		return nil, hint.With(fmt.Errorf("cannot read the policy: %w", err), "mend the file, or remove it to use the defaults")
	}
	src, err := text.Decode(raw, path)
	if err != nil {
		return nil, err
	}
	// A map and not a struct: the library matches fields in any letter case, so
	// [[Rule]] could replace [[rule]].
	var values map[string]any
	if err := toml.Unmarshal(src, &values); err != nil {
		place := path
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := syntax.Position()
			place = fmt.Sprintf("%s, line %d, column %d", path, line, column)
		}
		return nil, hint.With(fmt.Errorf("%s: not valid TOML: %s", place, strings.TrimPrefix(err.Error(), "toml: ")),
			`correct it there; text goes in straight double quotes, and each rule starts with [[rule]]`)
	}
	r := &reader{path: path, src: src, locate: locate}
	p := r.policy(table{r, nil, values})
	if r.err != nil {
		return nil, r.err
	}
	p.Source = append([]byte{}, src...)
	return p, nil
}

func (r *reader) policy(top table) *Policy {
	p := Default()
	top.only("mode", "retention_days", "private_hosts", "sandbox", "workspace", "rule")
	if mode := choice(top, "mode", []string{"safe", "strict"}); mode != "" {
		p.Mode = mode
	}
	if value, ok := top.values["retention_days"]; ok {
		days, err := units.ParseDuration(fmt.Sprint(value) + "d")
		if p.Retention = days; err != nil {
			top.fail("retention_days", "write a number, such as 30", "retention_days must be a number of days, 0 or more")
		}
	}
	for _, name := range top.list("private_hosts") {
		p.PrivateHosts = append(p.PrivateHosts, parse(top, "private_hosts", name, action.ParseHost))
	}
	p.Sandbox = top.child("sandbox").sandbox()
	workspaces := top.child("workspace")
	for _, name := range slices.Sorted(maps.Keys(workspaces.values)) {
		p.Workspaces = append(p.Workspaces, WorkspaceSandbox{Workspace{name, parse(workspaces, name, name, r.locate)}, workspaces.child(name).sandbox()})
	}
	slices.SortStableFunc(p.Workspaces, func(a, b WorkspaceSandbox) int { return len(a.Workspace.Path) - len(b.Workspace.Path) })
	for _, rule := range top.children("rule") {
		p.Rules = append(p.Rules, rule.rule())
	}
	return p
}

func (t table) sandbox() Sandbox {
	t.only("read_only", "path", "memory", "timeout", "python", "git_name", "git_email")
	s := Sandbox{
		Memory: parse(t, "memory", t.scalar("memory"), action.ParseMemory), Timeout: parse(t, "timeout", t.scalar("timeout"), action.ParseTimeout),
		Python: t.text("python"), GitName: t.text("git_name"), GitEmail: t.text("git_email"),
	}
	if filepath.Base(s.Python) != s.Python {
		s.Python = parse(t, "python", s.Python, absolute)
	}
	for _, dir := range t.list("read_only") {
		s.ReadOnly = append(s.ReadOnly, parse(t, "read_only", dir, absolute))
	}
	for _, dir := range t.list("path") {
		if s.Path = append(s.Path, parse(t, "path", dir, absolute)); strings.Contains(dir, ":") {
			t.fail("path", `write it as ["/first", "/second"]`, "each entry of 'path' is one folder, with no colon")
		}
	}
	return s
}

func absolute(path string) (string, error) {
	if path = settings.ExpandHome(path); !filepath.IsAbs(path) {
		return "", hint.With(fmt.Errorf("'%s' is not an absolute path", path), "start it with / or ~/")
	}
	return filepath.Clean(path), nil
}

func (t table) rule() Rule {
	t.only("effect", "action", "identity", "workspace", "host", "reason")
	rule := Rule{
		Effect: map[string]Effect{"allow": Allow, "ask": Ask, "deny": Deny}[choice(t, "effect", []string{"allow", "ask", "deny"})],
		Action: choice(t, "action", action.Kinds()), Identity: choice(t, "identity", Identities()),
		Host: parse(t, "host", t.text("host"), action.ParseHost),
	}
	if t.values["reason"] != "" {
		rule.Reason = t.text("reason")
	}
	rule.Workspace.Name = t.text("workspace")
	rule.Workspace.Path = parse(t, "workspace", rule.Workspace.Name, t.locate)
	if rule.Effect == 0 {
		t.fail("effect", `add effect = "allow", "ask" or "deny"`, "this rule has no effect")
	}
	return rule
}
