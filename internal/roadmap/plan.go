package roadmap

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"cyberbrain/internal/action"
	"cyberbrain/internal/gate"
	"cyberbrain/internal/gate/backend"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/settings"
	"cyberbrain/internal/text"
	"cyberbrain/internal/workspace"
)

// Plan is a roadmap to add to the file.
type Plan struct {
	ID     string        `json:"id"`
	Name   string        `json:"name"`
	Status Status        `json:"status"`
	Steps  []PlannedStep `json:"steps"`

	workspace string
}

// PlannedStep is a step of a Plan.
type PlannedStep struct {
	ID          string         `json:"id"`
	Role        string         `json:"role"`
	Description string         `json:"description"`
	DependsOn   []string       `json:"depends_on"`
	Status      Status         `json:"status"`
	Payload     action.Payload `json:"payload"`
}

// OneStep plans a roadmap of one step. With an empty payload it is a draft.
func OneStep(id, goal, workspace string, payload action.Payload) *Plan {
	if workspace != "" {
		payload["workspace"] = workspace
	}
	step := PlannedStep{ID: "step-1", Role: "coder", Description: goal, DependsOn: []string{}, Status: Pending, Payload: payload}
	return &Plan{ID: id, Name: goal, Status: Pending, Steps: []PlannedStep{step}, workspace: workspace}
}

var shebang = regexp.MustCompile(`^#!.*\b(python|(?:ba|da|z|k)?sh\b)`)

// ScriptPayload copies a Python or shell script into a payload.
func ScriptPayload(path string) (action.Payload, error) {
	file, err := os.Open(settings.ExpandHome(path))
	if err != nil {
		return nil, hint.With(fmt.Errorf("cannot read the script: %w", err), "check the path given to --script")
	}
	defer file.Close()
	code, err := backend.ReadScript(file, path)
	if err != nil {
		return nil, err
	}
	language := map[string]string{".py": "python", ".sh": "sh", ".bash": "sh"}[strings.ToLower(filepath.Ext(path))]
	if match := shebang.FindStringSubmatch(code); match != nil {
		language = cmp.Or(language, match[1])
	}
	switch language {
	case "":
		return nil, hint.With(fmt.Errorf("cannot tell whether %s is Python or shell", path), "name it .py or .sh, or start it with a #! line")
	case "python":
		return action.Payload{"action": string(action.ExecutePython), "code": code}, nil
	}
	return ShellPayload(code), nil
}

// ShellPayload is the payload that runs shell code.
func ShellPayload(code string) action.Payload {
	return action.Payload{"action": string(action.ExecuteShell), "code": code}
}

// locate returns the real path of the plan's workspace, and whether Store has to make it.
func (p *Plan) locate(g *gate.Gate) (folder string, missing bool, err error) {
	if p.workspace == "" {
		return "", false, nil
	}
	folder, err = g.Workspaces.Resolve(p.workspace)
	if errors.Is(err, workspace.ErrMissing) && action.Within(folder, workspace.Real(g.Workspaces.Root)) {
		return folder, true, nil
	}
	return folder, false, err
}

// Check refuses an id that Store would, before a model is asked.
func (p *Plan) Check(g *gate.Gate, force bool) error {
	if !validID(p.ID) || isNote(p.ID) || p.ID == "$schema" {
		return hint.With(fmt.Errorf("'%s' cannot be the id of a roadmap", p.ID), "use a short, plain name that does not start with _")
	}
	f, err := Read(g.Settings.RoadmapsFile())
	if err == nil {
		_, err = f.put(p.ID, "{}", force)
	}
	return err
}

// Store adds a plan that passed Check to the roadmaps file, and makes its workspace
// if that is missing under the root. It returns the roadmap as run will read it.
func (p *Plan) Store(g *gate.Gate, force bool) (*Roadmap, error) {
	folder, missing, err := p.locate(g)
	if err != nil {
		return nil, err
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("  ", "  ")
	if err := encoder.Encode(p); err != nil {
		return nil, err
	}
	if err := g.Settings.MakeDataDir(); err != nil {
		return nil, err
	}
	path := g.Settings.RoadmapsFile()
	err = edit(path, func(f *File) ([]splice, error) {
		splices, err := f.put(p.ID, strings.TrimSpace(encoded.String()), force)
		if err == nil && missing {
			err = os.MkdirAll(folder, 0o777)
		}
		return splices, err
	})
	if err != nil {
		return nil, err
	}
	return Load(path, p.ID)
}

// put adds a roadmap after the last one, or replaces the one with its id.
func (f *File) put(id, value string, force bool) ([]splice, error) {
	value = strings.ReplaceAll(value, "\n", f.newline())
	if old := field(&f.root, id); old != nil {
		if !force {
			return nil, hint.With(fmt.Errorf("Roadmap '%s' already exists (%s)", id, text.Place(f.Path, f.src, old.StartOffset)), "choose another --id, or replace it with --force")
		}
		return []splice{{old.StartOffset, old.EndOffset, value}}, nil
	}
	name, err := json.Marshal(id)
	if err != nil {
		return nil, err
	}
	var splices []splice
	// A trailing comma shows as text after the last value.
	if all := members(&f.root); len(all) > 0 && all[len(all)-1].Value.AfterExtra == nil {
		end := all[len(all)-1].Value.EndOffset
		splices = append(splices, splice{end, end, ","})
	}
	brace := f.root.EndOffset - 1
	start := len(bytes.TrimRight(f.src[:brace], " \t\r\n"))
	return append(splices, splice{start, brace, fmt.Sprintf("%s  %s: %s%s", f.newline(), name, value, f.newline())}), nil
}
