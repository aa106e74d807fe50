package agents

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/atomicfile"
	"cyberbrain/internal/gate"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
)

// Outcome is a tool call's result, for the model and for the person.
type Outcome struct {
	Content string
	Log     []string
	// Result is nil if the call never reached the gate.
	Result *gate.Result
}

// Invoke puts one tool call through the gate. Whatever goes wrong is the call's
// result, and never the turn's.
func (r *Registry) Invoke(ctx context.Context, set *Set, name, arguments string, observer gate.Observer) Outcome {
	var values map[string]any
	decoder := json.NewDecoder(strings.NewReader(arguments))
	decoder.UseNumber()
	if !json.Valid([]byte(arguments)) || decoder.Decode(&values) != nil || values == nil {
		const content = "Error: the arguments must be a JSON object."
		return Outcome{Content: content, Log: []string{"[" + name + "] " + content}}
	}
	a := set.Agent(name)
	if a == nil {
		content := fmt.Sprintf("Agent '%s' not found.", name)
		return Outcome{Content: content, Log: []string{content}}
	}
	// A model that invents an id would store memories where no later turn looks.
	if name == "ManageMemory" || name == "ContextMemory" {
		delete(values, "user_guid")
	}
	call := r.Call(a.File)
	call.Agent.Name, call.Agent.Class, call.Observer, call.Arguments = a.Name, a.class, observer, values
	result := r.gate.Do(ctx, call)
	if result.Ran() && a.File.agent.Storage != "" {
		r.contexts.expire()
	}
	if result.Status == approvals.Denied {
		r.forgetHosts(a.File)
	}
	outcome := Outcome{Result: &result}
	outcome.tell(a, result)
	outcome.Log = slices.Concat(outcome.Log, r.learnHosts(a, result), r.aftermath(a, result))
	return outcome
}

func (o *Outcome) tell(a *Agent, result gate.Result) {
	if result.Err == nil {
		o.Content = result.Answer.Text
		o.Log = []string{"[" + a.Name + "] " + o.Content}
		return
	}
	message := result.Err.Error()
	if result.Answer != nil && result.Answer.Error != "" && result.Outcome == approvals.Failed {
		message = result.Answer.Error
	}
	o.Content, o.Log = "Error: "+message, []string{"[" + a.Name + "] ERROR: " + message}
}

// aftermath acts on what else the agent did, and words it for the log.
func (r *Registry) aftermath(a *Agent, result gate.Result) (notes []string) {
	answer := result.Answer
	if answer == nil {
		return nil
	}
	for _, note := range answer.Notes {
		notes = append(notes, a.Name+" "+note)
	}
	if missing := packageFor(answer.Missing); missing != "" {
		r.wantPackage(a.File, missing)
		notes = append(notes, fmt.Sprintf("%s needs %s. Nothing was installed.", a.Name, missing))
	}
	if len(answer.Files) == 0 {
		return notes
	}
	folder := filepath.Join(r.Home.Output(), a.Name+"-"+store.ShortID(result.ID))
	var saved []string
	for _, name := range slices.Sorted(maps.Keys(answer.Files)) {
		// Without its dot, neither .git nor .envrc means anything to the host.
		local := strings.ReplaceAll("/"+name, "/.", "/_")[1:]
		if !filepath.IsLocal(local) {
			continue
		}
		if err := atomicfile.Write(filepath.Join(folder, local), answer.Files[name]); err != nil {
			notes = append(notes, fmt.Sprintf("%s wrote %s, which could not be saved: %v", a.Name, local, err))
			continue
		}
		if saved = append(saved, local); isAgentFile(filepath.Base(local)) {
			notes = append(notes, fmt.Sprintf("%s wrote %s. It will not run until you install and approve it.", a.Name, filepath.Base(local)))
		}
	}
	return append(notes, fmt.Sprintf("%s wrote %s; saved in %s", a.Name, text.Clip(text.Join(saved), 300), folder))
}
