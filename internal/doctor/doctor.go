// Package doctor reports whether this installation can do its work. It creates,
// migrates and changes nothing, contacts nobody, and prints no variable's value.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"strings"

	"cyberbrain/internal/gate"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/model"
	"cyberbrain/internal/model/copilot"
	"cyberbrain/internal/settings"
	"cyberbrain/internal/text"
	"cyberbrain/internal/version"
)

// Status is the verdict of a check.
type Status string

// The verdicts.
const (
	Pass Status = "pass"
	Warn Status = "warn"
	Fail Status = "fail"
)

// Check is one finding. Its detail is safe to print.
type Check struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
}

// Report is all the findings.
type Report struct {
	OK     bool    `json:"ok"`
	Checks []Check `json:"checks"`
	Notice string  `json:"notice"`
}

// exam holds what the checks have in common.
type exam struct {
	settings *settings.Settings
	gate     *gate.Gate
	store    storeState

	shell, python       gate.Probe
	shellErr, pythonErr error
}

// Run makes every check. With strict, a warning is not OK.
func Run(ctx context.Context, s *settings.Settings, strict bool) Report {
	e := &exam{settings: s, store: inspectStore(s.DB)}
	e.gate = gate.New(s, nil)
	e.gate.Workspaces.Assume(e.store.projects)
	defer e.gate.Close()
	e.shell, e.shellErr = e.gate.ProbeShell(ctx)
	e.python, e.pythonErr = e.gate.ProbePython(ctx)
	roadmaps := e.readRoadmaps()

	report := Report{OK: true, Notice: "This is a self-report, not security evidence."}
	add := func(name string, c Check) {
		c.Name, c.Detail = name, e.hideValues(c.Detail)
		report.Checks = append(report.Checks, c)
		report.OK = report.OK && (c.Status == Pass || c.Status == Warn && !strict)
	}
	add("Python version", e.pythonVersion())
	add("package version", found(Pass, "cyberbrain %s, built with %s", version.String(), runtime.Version()))
	add("platform support", platform())
	add("data directory", e.dataDirectory())
	add("database", e.database())
	add("retention", e.retention())
	add("Bubblewrap", e.bubblewrap())
	add("sandbox limits", e.sandboxLimits())
	add("policy mode", e.policyMode())
	add("agent scopes", roadmaps.scopes())
	add("pending approvals", e.pendingApprovals())
	add("quality gates", e.qualityGates(roadmaps))
	add("model providers", e.modelProviders())
	return report
}

func found(status Status, format string, args ...any) Check {
	return Check{Status: status, Detail: text.Line(fmt.Sprintf(format, args...))}
}

func faulty(status Status, err error) Check {
	c := found(status, "%v", err)
	if next := hint.Of(err); hint.IsBlock(err) {
		c.Detail += "; " + text.Visible(next)
	} else if next != "" {
		c.Detail += "; " + text.Line(next)
	}
	return c
}

// hideValues writes a path that came from a variable as that variable, so that a
// report can be pasted anywhere.
func (e *exam) hideValues(detail string) string {
	s := e.settings
	for _, v := range []struct{ name, path, flag string }{
		{"CYBERBRAIN_PYTHON", s.Python, ""}, {"CYBERBRAIN_DB_PATH", s.DB, s.Flags.DB},
		{"CYBERBRAIN_WORKSPACES_ROOT", s.WorkspacesRoot, ""}, {"CYBERBRAIN_DATA_DIR", s.DataDir, s.Flags.DataDir},
	} {
		if v.flag == "" && s.Getenv(v.name) != "" && strings.ContainsAny(v.path[1:], `/\`) {
			detail = strings.ReplaceAll(detail, v.path, "$"+v.name)
		}
	}
	return detail
}

func (e *exam) modelProviders() Check {
	var set []string
	for _, name := range []string{"CYBERBRAIN_MODEL_URL", "CYBERBRAIN_MODEL_KEY", "CYBERBRAIN_MODEL", "GITHUB_TOKEN", "GH_TOKEN",
		"OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "ANTHROPIC_API_KEY"} {
		if e.settings.Getenv(name) != "" {
			set = append(set, name)
		}
	}
	account := &copilot.Account{Dir: e.settings.Home}
	chosen := "none is chosen, so serve tries GITHUB_TOKEN and gh, and plan writes drafts"
	if address := e.settings.Getenv("CYBERBRAIN_MODEL_URL"); address != "" {
		if _, err := model.NewFixed(address, ""); err != nil {
			return faulty(Fail, err)
		}
		chosen = "the server at CYBERBRAIN_MODEL_URL (not contacted)"
	} else if account.HasSaved() {
		chosen = "GitHub Copilot, with a saved sign-in (not contacted)"
	}
	return found(Pass, "%s; credential names that are set: %s", chosen, cmp.Or(text.Join(set), "none"))
}
