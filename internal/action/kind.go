// Package action defines what can be asked of the gate: the typed request, the
// rules that make one valid, and the digest that an approval names.
package action

import (
	"slices"
	"strings"
)

// Kind names an action.
type Kind string

// The twelve actions.
const (
	ExecutePython Kind = "execute_python"
	ExecuteShell  Kind = "execute_shell"
	ReadFile      Kind = "read_file"
	WriteFile     Kind = "write_file"
	DeleteFile    Kind = "delete_file"
	AccessNetwork Kind = "access_network"
	AccessSecrets Kind = "access_secrets"
	ExecuteGit    Kind = "execute_git"
	AccessBrowser Kind = "access_browser"
	AccessMCP     Kind = "access_mcp"
	AuditLog      Kind = "audit_log"
	ExecuteDocker Kind = "execute_docker"
)

type shape struct {
	kind               Kind
	required, optional []string
	process            bool
}

var shapes = []shape{
	{kind: ExecutePython, optional: []string{"code", "code_file", "language"}, process: true},
	{kind: ExecuteShell, optional: []string{"code", "code_file", "language"}, process: true},
	{kind: ReadFile, required: []string{"path"}},
	{kind: WriteFile, required: []string{"path", "content"}, optional: []string{"may_change"}},
	{kind: DeleteFile, required: []string{"path"}, optional: []string{"may_change"}},
	{kind: AccessNetwork, required: []string{"url"}, optional: []string{"path", "hosts", "timeout_seconds"}},
	{kind: AccessSecrets, required: []string{"secrets"}},
	{kind: ExecuteGit, required: []string{"args"}, process: true},
	{kind: AccessBrowser, required: []string{"url"}, optional: []string{"path"}, process: true},
	{kind: AccessMCP, required: []string{"command", "tool"}, optional: []string{"arguments"}, process: true},
	{kind: AuditLog, optional: []string{"limit"}},
	{kind: ExecuteDocker},
}

// Kinds lists every action.
func Kinds() []Kind {
	kinds := make([]Kind, len(shapes))
	for i, s := range shapes {
		kinds[i] = s.kind
	}
	return kinds
}

// Lookup finds an action by its name in any letter case.
func Lookup(name string) (Kind, bool) {
	kind := Kind(strings.ToLower(strings.TrimSpace(name)))
	return kind, kind.shape().kind != ""
}

func (k Kind) shape() shape {
	for _, s := range shapes {
		if s.kind == k {
			return s
		}
	}
	return shape{}
}

// StartsProcess reports whether the action runs a program, and so needs a sandbox.
func (k Kind) StartsProcess() bool { return k.shape().process }

// Keys lists the payload keys that the action takes.
func (k Kind) Keys() []string {
	s := k.shape()
	keys := slices.Concat([]string{"action", "workspace"}, s.required, s.optional)
	if s.process {
		keys = append(keys, "timeout_seconds", "memory", "hosts", "secrets", "may_change")
	}
	return keys
}

// AllKeys lists the payload keys that some action takes.
func AllKeys() []string {
	var keys []string
	for _, s := range shapes {
		keys = append(keys, s.kind.Keys()...)
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}
