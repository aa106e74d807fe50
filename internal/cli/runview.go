package cli

import (
	"fmt"
	"io"
	"sync"
	"time"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/gate"
	"cyberbrain/internal/roadmap"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
	"cyberbrain/internal/units"
)

// runView shows a run as it goes. Our lines start "[step]" and a step's own
// output starts "step |", so no step can print a line that passes for ours.
type runView struct {
	*app
	options *runOptions
	console console
	// progress is stdout, unless that is kept for JSON.
	progress io.Writer
	streams  sync.Map
}

func newRunView(a *app, o *runOptions) *runView {
	v := &runView{app: a, options: o, progress: a.stdout}
	if o.asJSON {
		v.progress = a.stderr
	}
	return v
}

func (v *runView) line(format string, args ...any) {
	v.console.print(v.progress, text.Line(fmt.Sprintf(format, args...))+"\n")
}

func (v *runView) Began(r *roadmap.Roadmap) {
	for _, role := range r.Roles() {
		v.line("%s scopes: %s", role, v.options.Scopes)
	}
}

func (v *runView) Note(step *roadmap.Step, note string) { v.line("[%s] %s", step.ID, note) }

func (v *runView) Asked(step *roadmap.Step, r approvals.Record) {
	v.console.print(v.progress, v.asking("["+step.ID+"] ", r))
}

// asking tells the person how to decide a request.
func (a *app) asking(prefix string, r approvals.Record) (lines string) {
	add := func(format string, args ...any) { lines += text.Line(prefix+fmt.Sprintf(format, args...)) + "\n" }
	add("%s needs your approval within %s", r.Action, units.Duration(time.Until(r.ExpiresAt.Time).Round(time.Second)))
	if r.Note != "" {
		add("  note:    %s", r.Note)
	}
	add("  review:  %s", a.pasteable("approvals", "show", store.ShortID(r.ID)))
	add("  approve: %s", a.pasteable("approvals", "approve", store.ShortID(r.ID)))
	return lines
}

func (v *runView) Started(step *roadmap.Step, r approvals.Record) {
	v.line("[%s] started: %s, %s", step.ID, r.Action, permission(r))
}

// permission says who let a request run.
func permission(r approvals.Record) string {
	switch r.Status {
	case approvals.Granted:
		return "under " + r.DecidedBy
	case approvals.Allowed:
		return "as " + r.Reason
	}
	return "approved by " + r.DecidedBy
}

func (v *runView) Output(step *roadmap.Step) (stdout, stderr io.Writer) {
	pair := [2]*stream{v.console.stream(v.progress, step.ID+" | "), v.console.stream(v.stderr, step.ID+" | ")}
	v.streams.Store(step, pair)
	return pair[0], pair[1]
}

func (v *runView) Ended(o roadmap.Outcome) {
	if pair, ok := v.streams.LoadAndDelete(o.Step); ok {
		for _, s := range pair.([2]*stream) {
			s.flush()
		}
	}
	if o.Err == nil {
		v.line("[%s] done in %s%s", o.Step.ID, units.Duration(max(o.Result.Elapsed, time.Millisecond)), aftermath(o.Result))
		return
	}
	if o.Result != nil && o.Result.Ran() {
		v.line("[%s] %s after %s%s", o.Step.ID, o.Result.Outcome, units.Duration(o.Result.Elapsed), aftermath(o.Result))
	}
	v.console.print(v.stderr, v.problem("error", o.Err))
}

// aftermath says what an action changed and ran into, each part after "; ".
func aftermath(r *gate.Result) (parts string) {
	if r.Change != nil {
		if parts += "; files: " + r.Change.Counts().String(); !r.Change.Empty() {
			parts += " (change " + store.ShortID(r.ID) + ")"
		}
	}
	if r.Err == nil && len(r.Blocked) > 0 {
		parts += "; blocked: " + text.Join(r.Blocked)
	}
	if r.Err == nil && r.LimitHit != "" {
		parts += "; a part of it " + r.LimitHit
	}
	return parts
}

func (v *runView) Warn(err error) { v.console.print(v.stderr, v.problem("warning", err)) }
