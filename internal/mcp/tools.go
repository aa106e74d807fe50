package mcp

import (
	"slices"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"cyberbrain/internal/action"
)

var resultSchema = sync.OnceValue(func() *jsonschema.Schema {
	schema, err := jsonschema.For[result](nil)
	if err != nil {
		panic(err)
	}
	return schema
})

func (s *Server) instructions() string {
	where := "There is no workspace: each call starts in an empty folder that is thrown away."
	if s.Workspace != "" {
		where = "The folder " + s.Workspace + " is the workspace. Programs see it as /workspace, their current folder; give paths relative to it."
	}
	return "These tools work in a sandbox on the person's machine, and the person approves what the policy does not allow. " + where +
		" There is no network beyond a call's hosts. When a call is denied, tell the person, and do not look for another way to do it."
}

func (s *Server) tool(kind action.Kind) *sdk.Tool {
	input := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}, Required: kind.Required()}
	for _, key := range kind.Keys() {
		field, offered := action.Fields[key]
		if !offered || key == "hosts" && !s.holds(action.AccessNetwork) || key == "secrets" && !s.holds(action.AccessSecrets) {
			continue
		}
		if input.Properties[key] = (&jsonschema.Schema{Type: field.Type, Description: field.Meaning}); field.Type == "array" {
			input.Properties[key].Items = &jsonschema.Schema{Type: "string"}
		}
	}
	readOnly := slices.Contains([]action.Kind{action.ReadFile, action.AuditLog, action.AccessSecrets}, kind)
	return &sdk.Tool{Name: string(kind), Description: kind.Purpose(), InputSchema: input, OutputSchema: resultSchema(), Annotations: &sdk.ToolAnnotations{
		ReadOnlyHint: readOnly, DestructiveHint: new(!readOnly),
		IdempotentHint: readOnly || kind == action.WriteFile || kind == action.DeleteFile,
		OpenWorldHint:  new(input.Properties["hosts"] != nil || input.Properties["url"] != nil),
	}}
}

func waitTool() *sdk.Tool {
	return &sdk.Tool{Name: "wait", OutputSchema: resultSchema(),
		Description: "Collect the result of a call whose status was queued, pending or running. It approves nothing.",
		Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true, DestructiveHint: new(false), OpenWorldHint: new(false)}}
}
