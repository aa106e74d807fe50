package gate

import (
	"errors"
	"slices"

	"cyberbrain/internal/action"
	"cyberbrain/internal/gate/backend"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/secrets"
	"cyberbrain/internal/workspace/changes"
)

// guardedValues gathers the values of a request's secrets, and of those that were
// passed to its workspace before: a later step may come across one in a file.
func (g *Gate) guardedValues(given, earlier []string) (s changes.Secrets) {
	for _, name := range slices.Concat(given, earlier) {
		value := g.Settings.Getenv(name)
		if name == backend.GitUsername {
			continue // it is passed like a secret, and is in every URL
		}
		if slices.Contains(given, name) {
			s.Given = s.Given.With(value)
		}
		if len(value) >= secrets.Distinctive {
			s.Known, s.KnownNames = s.Known.With(value), append(s.KnownNames, name)
		} else {
			s.Partial = true
		}
	}
	return s
}

// checkSecrets refuses a request whose secrets are missing, or written out in it.
func (t *task) checkSecrets() error {
	r := t.request
	if t.leaks() {
		return hint.With(errors.New("the request itself holds the value of one of its secrets, or of one that its workspace was given, and requests are stored"),
			"have the code read it from the environment; for exec, put $NAME in single quotes under sh -c")
	}
	if r.Action == action.AccessSecrets {
		return nil
	}
	return backend.MissingSecrets(slices.DeleteFunc(slices.Clone(r.Secrets), t.isSet))
}

func (t *task) leaks() bool {
	var watches []changes.Watch
	if t.DB != nil && t.request.Workspace != "" {
		watches, _ = t.watchesOver(t.request.Workspace) // a broken store refuses the request later
	}
	known := t.guardedValues(t.request.Secrets, secretNames(watches)).Known
	return len(known) > 0 && slices.ContainsFunc(t.request.Supplied(), func(s string) bool { return known.In([]byte(s)) })
}

func (g *Gate) isSet(name string) bool { return g.Settings.Getenv(name) != "" }

// confidential lists the request's secrets that are masked. An agent's were not
// chosen by a person, and masking its DEBUG=1 would garble every answer.
func (t *task) confidential() []string {
	return slices.DeleteFunc(slices.Clone(t.request.Secrets), func(name string) bool { return t.request.Agent != nil && len(t.Settings.Getenv(name)) < 6 })
}
