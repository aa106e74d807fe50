package roadmap

import (
	"errors"
	"io/fs"

	"cyberbrain/internal/action"
	"cyberbrain/internal/gate"
	"cyberbrain/internal/policy"
)

// Forecast is what the gate would do with a step now.
type Forecast struct {
	Step *Step
	// Skip is why the step would be skipped; then there is no Preview.
	Skip string
	gate.Preview
	// Later means that a file it needs is not there yet, and an earlier step may write it.
	Later bool
}

// DryRun forecasts a run. It asks, runs and stores nothing.
func (r *Roadmap) DryRun(g *gate.Gate, options Options) ([]Forecast, error) {
	states, err := r.Runnable(g, options.Restart)
	if err != nil {
		return nil, err
	}
	forecasts := make([]Forecast, len(states))
	for i, s := range states {
		if s.Status == Completed {
			forecasts[i] = Forecast{Step: s.Step, Skip: s.Why}
		} else {
			forecasts[i] = r.forecast(s.Step, g.Rehearse(s.call(r, options)))
		}
	}
	return forecasts, nil
}

// Requests forecasts every step as if it had every scope, which shows what a
// grant would cover.
func (r *Roadmap) Requests(g *gate.Gate) []Forecast {
	forecasts := make([]Forecast, len(r.Steps))
	for i, step := range r.Steps {
		forecasts[i] = r.forecast(step, g.Preview(r.Call(step, policy.AllScopes())))
	}
	return forecasts
}

func (r *Roadmap) forecast(step *Step, preview gate.Preview) Forecast {
	f := Forecast{Step: step, Preview: preview}
	if f.Refusal != nil {
		fault, ok := errors.AsType[*action.FieldError](f.Refusal)
		f.Later = ok && (fault.Key == "code_file" || fault.Key == "path") && errors.Is(fault, fs.ErrNotExist) && len(step.DependsOn) > 0
		f.Refusal = r.Explain(step, f.Refusal, false)
	}
	return f
}
