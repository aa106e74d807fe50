package roadmap

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"cyberbrain/internal/action"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/text"
)

// Roadmap returns one roadmap if it is valid. Faults in the others do not matter.
func (f *File) Roadmap(id string) (*Roadmap, error) {
	node := field(&f.root, id)
	if ids := f.IDs(); !slices.Contains(ids, id) {
		next := "write one there, or start one with: cyberbrain plan --id " + text.Quote(id) + " --shell 'echo hello'"
		if slices.Contains(ids, "steps") {
			next = fmt.Sprintf(`the file must hold roadmaps by id: wrap it in {"%s": ...}`, id)
		} else if len(ids) > 0 {
			next = text.Choose(id, ids)
		}
		return nil, hint.With(fmt.Errorf("Roadmap '%s' was not found in %s", id, f.Path), "%s", next)
	}
	r := &Roadmap{file: f, workspaces: map[string]string{}}
	c := checker{File: f}
	c.object(node, "roadmap '"+id+"'")
	// Other keys are the author's own, but a misspelt "status" could hide a cancellation.
	for _, m := range members(node) {
		if name, meant := key(&m), text.Closest(key(&m), []string{"status", "steps"}); meant != "" && meant != name && !isNote(name) && (strings.EqualFold(name, meant) || field(node, meant) == nil) {
			c.fail(&m.Name, "did you mean '"+meant+"'?", "unknown key '%s' in roadmap '%s'", name, id)
		}
	}
	r.ID, r.Name = c.id(node, "the roadmap"), c.text(node, "name", "the roadmap")
	if c.err == nil && r.ID != id {
		c.fail(field(node, "id"), "make the two the same", "the roadmap under the key '%s' has the id '%s'", id, r.ID)
	}
	r.Status = choice(&c, node, "status", Pending, roadmapStatuses)
	steps := c.list(node, "steps")
	if len(steps) > maxSteps {
		c.fail(&steps[maxSteps], "split the roadmap", "the roadmap has more than the limit of %d steps", maxSteps)
	}
	for i := 0; i < len(steps) && c.err == nil; i++ {
		r.Steps = append(r.Steps, c.step(&steps[i], i))
	}
	if c.err == nil {
		c.link(r)
	}
	if c.err == nil {
		c.order(r)
	}
	if c.err != nil {
		return nil, c.err
	}
	return r, nil
}

// checker keeps the first fault it finds.
type checker struct {
	*File
	err error
}

func (c *checker) fail(at *hujson.Value, next, format string, args ...any) {
	if c.err == nil {
		c.err = c.fault(at, next, format, args...)
	}
}

func (c *checker) object(v *hujson.Value, what string) {
	if v.Value.Kind() != '{' {
		c.fail(v, "write it between { and }", "%s must be an object", what)
	}
	if c.err == nil {
		c.err = c.checkRepeats(v)
	}
}

func (c *checker) text(object *hujson.Value, name, owner string) string {
	v := field(object, name)
	s, ok := stringOf(v)
	if v == nil {
		c.fail(object, fmt.Sprintf(`add "%s": "..."`, name), "%s has no '%s'", owner, name)
	} else if !ok {
		c.fail(v, "put it in double quotes", "'%s' must be a string", name)
	}
	return s
}

func (c *checker) id(object *hujson.Value, owner string) string {
	id := c.text(object, "id", owner)
	if c.err == nil && !validID(id) {
		c.fail(field(object, "id"), "use a short, plain name", "an id must have 1 to 128 bytes, with no control characters or space at either end")
	}
	return id
}

func validID(id string) bool {
	return id != "" && len(id) <= 128 && text.Line(id) == id && strings.TrimSpace(id) == id
}

func (c *checker) list(object *hujson.Value, name string) []hujson.Value {
	v := field(object, name)
	if v != nil && v.Value.Kind() != '[' && v.Value.Kind() != 'n' {
		c.fail(v, "write it between [ and ]", "'%s' must be a list", name)
	}
	return elements(v)
}

// word reads a role or status in any letter case.
func word[S ~string](v *hujson.Value) S {
	s, _ := stringOf(v)
	return S(strings.ToLower(strings.TrimSpace(s)))
}

func choice[S ~string](c *checker, object *hujson.Value, name string, absent S, options []S) S {
	v := field(object, name)
	if v == nil {
		return absent
	}
	got := word[S](v)
	if !slices.Contains(options, got) {
		typed := text.Clip(strings.Trim(string(c.File.text(v)), `"`), 60)
		c.fail(v, text.Choose(typed, options), "unknown %s '%s'", name, typed)
	}
	return got
}

func (c *checker) knownKeys(object *hujson.Value, owner string, known, suggested []string) {
	all := members(object)
	for i := range all {
		if name := key(&all[i]); !isNote(name) && !slices.Contains(known, name) {
			c.fail(&all[i].Name, text.Choose(name, suggested)+" (start a key with _ to keep it as a note)", "unknown key '%s' in %s", text.Clip(name, 60), owner)
		}
	}
}

var payloadKeys = action.AllKeys()

func (c *checker) step(node *hujson.Value, index int) *Step {
	s := &Step{index: index, node: node}
	c.object(node, "a step")
	owner := fmt.Sprintf("step %d", index+1)
	if id, ok := stringOf(field(node, "id")); ok {
		owner = "step '" + text.Clip(id, 128) + "'"
	}
	c.knownKeys(node, owner, stepKeys, stepKeys)
	s.ID, s.Description = c.id(node, owner), c.text(node, "description", owner)
	c.text(node, "role", owner)
	s.Role, s.Status = choice(c, node, "role", "", roles), choice(c, node, "status", Pending, stepStatuses)

	payload := field(node, "payload")
	if payload == nil {
		c.fail(node, `add "payload": {"action": "execute_shell", "code": "echo hello"}`, "%s has no 'payload'", owner)
		return s
	}
	if c.object(payload, "a payload"); c.err != nil {
		return s
	}
	var values any
	values, c.err = c.plain(payload)
	s.Payload, _ = values.(map[string]any)
	// A payload with no action gets that refusal, from the gate, before any other.
	if kind, err := s.Payload.Kind(); !errors.Is(err, action.ErrNoAction) && kind != action.ExecuteDocker {
		c.knownKeys(payload, "the payload of "+owner, payloadKeys, kind.Keys())
	}
	return s
}

func (c *checker) link(r *Roadmap) {
	byID := make(map[string]*Step, len(r.Steps))
	ids := make([]string, len(r.Steps))
	for i, s := range r.Steps {
		if byID[s.ID] != nil {
			c.fail(field(s.node, "id"), "give each step its own id", "the step id '%s' is repeated", s.ID)
		}
		byID[s.ID], ids[i] = s, s.ID
	}
	for _, s := range r.Steps {
		names := c.list(s.node, "depends_on")
		for i := 0; i < len(names) && c.err == nil; i++ {
			name, ok := stringOf(&names[i])
			switch dependency := byID[name]; {
			case !ok:
				c.fail(&names[i], "put the id in double quotes", "'depends_on' must list step ids")
			case dependency == nil:
				c.fail(&names[i], text.Choose(name, ids), "step '%s' depends on unknown step '%s'", s.ID, text.Clip(name, 128))
			case len(dependency.dependents) == 0 || dependency.dependents[len(dependency.dependents)-1] != s:
				s.DependsOn, dependency.dependents = append(s.DependsOn, dependency), append(dependency.dependents, s)
			}
		}
	}
}

// order sorts the steps by their dependencies, or names a cycle.
func (c *checker) order(r *Roadmap) {
	waits := make([]int, len(r.Steps))
	for i, s := range r.Steps {
		if waits[i] = len(s.DependsOn); waits[i] == 0 {
			r.ordered = append(r.ordered, s)
		}
	}
	for i := 0; i < len(r.ordered); i++ {
		for _, dependent := range r.ordered[i].dependents {
			if waits[dependent.index]--; waits[dependent.index] == 0 {
				r.ordered = append(r.ordered, dependent)
			}
		}
	}
	if len(r.ordered) == len(r.Steps) {
		return
	}
	// Every step that is left waits for another that is, so following them must loop.
	left := func(s *Step) bool { return waits[s.index] > 0 }
	var trail []string
	position := map[*Step]int{}
	s := r.Steps[slices.IndexFunc(r.Steps, left)]
	for ; position[s] == 0; s = s.DependsOn[slices.IndexFunc(s.DependsOn, left)] {
		trail = append(trail, s.ID)
		position[s] = len(trail)
	}
	cycle := strings.Join(append(trail[position[s]-1:], s.ID), " -> ")
	c.fail(field(s.node, "depends_on"), "remove one of these dependencies", "the steps depend on each other in a cycle: %s", text.Clip(cycle, 400))
}

// Explain words a refusal or failure of a step, with its place in the file if
// the payload is at fault.
func (r *Roadmap) Explain(s *Step, err error, ran bool) error {
	payload := field(s.node, "payload")
	place := func(v *hujson.Value) string { return text.Place(r.file.Path, r.file.src, v.StartOffset) }
	if errors.Is(err, action.ErrNoAction) {
		return fmt.Errorf("Step '%s' %w (%s)", s.ID, err, place(payload))
	}
	if ran {
		return fmt.Errorf("Step '%s' failed: %w", s.ID, err)
	}
	if fault, ok := errors.AsType[*action.FieldError](err); ok {
		if v := field(payload, fault.Key); v != nil {
			payload = v
		}
		return fmt.Errorf("Step '%s' was refused: %w (%s)", s.ID, err, place(payload))
	}
	return fmt.Errorf("Step '%s' was refused: %w", s.ID, err)
}
