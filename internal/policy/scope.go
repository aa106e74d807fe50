package policy

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"cyberbrain/internal/action"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/text"
)

// Scope is the right to ask for one action.
type Scope string

// ScopeOf returns the scope that an action needs.
func ScopeOf(kind action.Kind) Scope {
	if kind == action.AuditLog {
		return "audit"
	}
	return Scope(strings.TrimPrefix(strings.TrimPrefix(string(kind), "execute_"), "access_"))
}

// Scopes are the rights of an identity. Only --scopes gives them.
type Scopes []Scope

// AllScopes lists every scope.
func AllScopes() Scopes {
	var all Scopes
	for _, kind := range action.Kinds() {
		all = append(all, ScopeOf(kind))
	}
	return all
}

// ParseScopes reads the values of --scopes, each a list with commas.
func ParseScopes(values []string) (Scopes, error) {
	var scopes Scopes
	for name := range strings.FieldsFuncSeq(strings.ToLower(strings.Join(values, ",")), func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if !slices.Contains(AllScopes(), Scope(name)) {
			next := text.Choose(name, AllScopes())
			if kind, ok := action.Lookup(name); ok {
				next = fmt.Sprintf("that is an action; its scope is '%s'", ScopeOf(kind))
			}
			return nil, hint.With(fmt.Errorf("unknown scope '%s'", name), "%s", next)
		}
		if !slices.Contains(scopes, Scope(name)) {
			scopes = append(scopes, Scope(name))
		}
	}
	return scopes, nil
}

func (s Scopes) String() string {
	if len(s) == 0 {
		return "(none)"
	}
	return text.Join(s)
}

// Flag is the value of --scopes that gives these scopes.
func (s Scopes) Flag() string { return strings.ReplaceAll(text.Join(s), " ", "") }

// With adds the scopes that the actions need.
func (s Scopes) With(kinds ...action.Kind) Scopes {
	all := slices.Clone(s)
	for _, kind := range kinds {
		if !slices.Contains(all, ScopeOf(kind)) {
			all = append(all, ScopeOf(kind))
		}
	}
	return all
}

// Check refuses an identity that lacks the scope of any of the actions.
func (s Scopes) Check(identity string, kinds ...action.Kind) error {
	if all := s.With(kinds...); len(all) > len(s) {
		return hint.With(fmt.Errorf("Agent %s lacks required scope '%s'", identity, all[len(s)]),
			"if it should have that right, run again with --scopes %s", all.Flag())
	}
	return nil
}
