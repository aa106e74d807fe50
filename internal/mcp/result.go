package mcp

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cyberbrain/internal/gate"
	"cyberbrain/internal/hint"
	"cyberbrain/internal/store"
)

// A call is unfinished in the first three.
const (
	statusQueued    = "queued"
	statusPending   = "pending"
	statusRunning   = "running"
	statusSucceeded = "succeeded"
	statusFailed    = "failed"
	statusRefused   = "refused"
)

const maxListed = 200

// result is the structured content of every answer.
type result struct {
	RequestID    string        `json:"request_id,omitempty"`
	Status       string        `json:"status" jsonschema:"succeeded; failed; refused (nothing ran); or, while unfinished, queued, pending or running"`
	Message      string        `json:"message,omitempty" jsonschema:"what went wrong, or what to do next"`
	ExitCode     *int          `json:"exit_code,omitempty"`
	Stdout       string        `json:"stdout,omitempty"`
	Inexact      bool          `json:"inexact,omitempty" jsonschema:"stdout is not the exact bytes"`
	Stderr       string        `json:"stderr,omitempty"`
	ChangedFiles []changedFile `json:"changed_files,omitempty"`
	MoreChanged  int           `json:"more_changed,omitempty" jsonschema:"how many changed files are not listed"`
	TakenBack    []string      `json:"taken_back,omitempty" jsonschema:"guarded files whose change was reversed"`
	BlockedHosts []string      `json:"blocked_hosts,omitempty"`
}

type changedFile struct {
	Path   string `json:"path"`
	Change string `json:"change"`
}

func (s stage) String() string {
	switch s.status {
	case statusPending:
		return "It waits for the person to decide on request " + store.ShortID(s.request) + ", with 'cyberbrain approvals watch' in their own terminal."
	case statusQueued:
		return "It waits for another action in the workspace to end."
	}
	return "It is running."
}

func unfinished(id string, s stage) *sdk.CallToolResult {
	return result{RequestID: id, Status: s.status, Message: "Not finished. " + s.String() + " Call the tool wait with this request_id; do not repeat the call."}.answer(false)
}

func (s *Server) outcome(r gate.Result) *sdk.CallToolResult {
	out := result{RequestID: r.ID, Status: statusSucceeded, ExitCode: r.ExitCode, Stdout: string(r.Stdout), Stderr: string(r.Stderr), BlockedHosts: r.Blocked}
	if r.Err != nil {
		if out.Status, out.Message = statusRefused, r.Err.Error(); r.Ran() {
			out.Status = statusFailed
		}
		if next := hint.Of(r.Err); next != "" {
			out.Message += "\nNext: " + next
		}
	} else if s.Workspace == "" && r.Action.StartsProcess() {
		out.Message = "There is no workspace, so any files that it wrote were thrown away."
	}
	if out.Inexact = r.Clipped || !utf8.Valid(r.Stdout); out.Inexact {
		out.Message = strings.TrimSpace(out.Message + "\nstdout is not exact: it is over 1 MiB or not UTF-8. Do not write it back to a file.")
	}
	if r.Change != nil {
		listed := r.Change.Diffs[:min(len(r.Change.Diffs), maxListed)]
		for _, d := range listed {
			out.ChangedFiles = append(out.ChangedFiles, changedFile{d.Path, d.Status()})
		}
		out.MoreChanged, out.TakenBack = len(r.Change.Diffs)-len(listed), r.Change.TakenBackPaths()
	}
	return out.answer(r.Err != nil)
}

// answer repeats the structured content as text, as the protocol advises.
func (r result) answer(isError bool) *sdk.CallToolResult {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(r) // it holds only strings and numbers
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: strings.TrimSpace(text.String())}}, StructuredContent: r, IsError: isError}
}
