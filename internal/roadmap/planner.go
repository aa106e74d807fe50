package roadmap

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"cyberbrain/internal/action"
	"cyberbrain/internal/gate"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/model"
	"cyberbrain/internal/policy"
	"cyberbrain/internal/text"
	"cyberbrain/internal/workspace"
)

const (
	maxCorrections = 2
	maxAnswer      = 256 << 10
	// answerName stands for a file's path in what is said of an answer.
	answerName = "the steps"
)

// Planner has a model write the steps of a plan.
type Planner struct {
	Gate  *gate.Gate
	Model *model.Client
	// Correcting hears of each fault that goes back to the model.
	Correcting func(error)
}

// Write replaces the steps of p with the model's, once run would accept them. It stores nothing.
func (w Planner) Write(ctx context.Context, p *Plan) error {
	if _, err := w.Gate.Policy(); err != nil {
		return err // the gate checks no payload under a broken policy
	}
	folder, missing, err := p.locate(w.Gate)
	if err != nil {
		return err
	}
	if missing { // an empty folder stands in, since a failed plan must leave none behind
		if folder, err = os.MkdirTemp("", "cyberbrain-plan"); err != nil {
			return err
		}
		defer os.Remove(folder)
		folder = workspace.Real(folder)
	}
	task, err := taskPrompt(p.Name, folder)
	if err != nil {
		return err
	}
	request := model.Request{Messages: []json.RawMessage{model.Message("system", rulesPrompt()), model.Message("user", task)}}
	for corrections := 0; ; corrections++ {
		reply, err := w.Model.Complete(ctx, request)
		if err != nil {
			return hint.With(err, "nothing was stored; try again, or store a draft with --offline")
		}
		fault := w.take(p, reply, folder)
		if fault == nil {
			return nil
		}
		if corrections == maxCorrections {
			return hint.With(fmt.Errorf("the model's roadmap is still invalid after %d corrections, so nothing was stored: %s", maxCorrections, fault.Error()),
				"reword the goal, choose another model with CYBERBRAIN_MODEL, or store a draft with --offline")
		}
		w.Correcting(fault)
		request.FollowUp = true
		request.Messages = append(request.Messages, model.Message("assistant", text.Clip(cmp.Or(reply.Content, "(nothing)"), maxAnswer)),
			model.Message("user", fmt.Sprintf("That was refused: %s. %s\nAnswer with the whole corrected JSON object.", fault, hint.Of(fault))))
	}
}

// take reads an answer as a hand-written file is read.
func (w Planner) take(p *Plan, reply model.Reply, folder string) error {
	if reply.CutShort || len(reply.Content) > maxAnswer {
		return hint.With(errors.New("the answer was too long, and was cut short"), "use fewer and shorter steps")
	}
	steps, err := findSteps(reply.Content)
	if err != nil {
		return err
	}
	f, err := parse(answerName, fmt.Appendf(nil, `{"plan": {"id": "plan", "name": "plan", "steps": %s}}`, steps))
	if err != nil {
		return err
	}
	r, err := f.Roadmap("plan")
	if err != nil {
		return err
	}
	if len(r.Steps) == 0 {
		return errors.New("the roadmap has no steps")
	}
	p.Steps = nil
	for _, step := range r.Steps {
		delete(step.Payload, "workspace")
		if err := w.check(r, step, folder); err != nil {
			return err
		}
		if p.workspace != "" {
			step.Payload["workspace"] = p.workspace
		}
		p.Steps = append(p.Steps, PlannedStep{ID: step.ID, Role: step.Role, Description: step.Description,
			DependsOn: step.After(), Status: Pending, Payload: step.Payload})
	}
	return nil
}

// check returns what the gate would refuse in the step itself. The policy and
// the state of the machine are left to run.
func (w Planner) check(r *Roadmap, step *Step, folder string) error {
	request, err := step.request()
	if err == nil && request.Action.Purpose() == "" {
		err = fmt.Errorf("action '%s' is always refused", request.Action)
	}
	if err != nil {
		return r.Explain(step, err, false)
	}
	call := r.Call(step, policy.AllScopes())
	call.OwnFolder = folder
	forecast := r.forecast(step, w.Gate.Preview(call))
	if _, ok := errors.AsType[*action.FieldError](forecast.Refusal); ok && !forecast.Later {
		return forecast.Refusal
	}
	return nil
}

// findSteps returns the steps of the one JSON object in an answer that has some,
// whatever fences or prose surround it.
func findSteps(answer string) (steps json.RawMessage, err error) {
	err = errors.New(`the answer holds no JSON object with "steps"`)
	for tries := 0; tries < 500; tries++ {
		start := strings.IndexByte(answer, '{')
		if start < 0 {
			break
		}
		var object struct{ Steps json.RawMessage }
		decoder := json.NewDecoder(strings.NewReader(answer[start:]))
		broken := decoder.Decode(&object)
		if answer = answer[start+1:]; object.Steps == nil {
			if broken != nil && strings.HasPrefix(strings.TrimSpace(answer), `"steps"`) {
				err = fmt.Errorf("the answer is not valid JSON: %w", broken)
			}
			continue
		}
		if steps != nil {
			return nil, errors.New("the answer holds more than one roadmap")
		}
		end := decoder.InputOffset() - 1
		if _, repeated := parse(answerName, []byte("{"+answer[:end])); repeated != nil {
			return nil, repeated
		}
		steps, answer = object.Steps, answer[end:]
	}
	if steps == nil {
		return nil, err
	}
	return steps, nil
}
