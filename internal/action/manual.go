package action

// Field describes a payload key to a model.
type Field struct {
	// Type is its JSON type. An array holds strings.
	Type, Meaning string
}

// Fields has the keys that a model may fill in.
var Fields = map[string]Field{
	"code":            {"string", "the program; give this or code_file"},
	"code_file":       {"string", "the path in the workspace of the program"},
	"path":            {"string", "a file's path, relative to the workspace"},
	"content":         {"string", "the whole text of the file"},
	"url":             {"string", "an http or https URL"},
	"args":            {"array", "the words after git"},
	"command":         {"array", "the program and arguments that start the server"},
	"tool":            {"string", "the name of the server's tool"},
	"arguments":       {"object", "the tool's arguments"},
	"limit":           {"integer", "how many entries to return"},
	"timeout_seconds": {"number", "how long it may run; 30 unless the policy differs"},
	"memory":          {"string", "how much memory it may use, such as 4GiB; 2GiB unless the policy differs"},
	"hosts":           {"array", "the hosts that it may reach: name, *.name or name:port; there is no other network"},
	"secrets":         {"array", "the names of the person's environment variables that it needs, never their values"},
	"may_change":      {"array", "guarded paths, such as git hooks, that it must change; changes to others are reversed"},
}

var purposes = map[Kind]string{
	ExecutePython: "Run Python in the sandbox, and return what it prints.",
	ExecuteShell:  "Run a POSIX sh script in the sandbox, and return what it prints.",
	ReadFile:      "Return a file of the workspace.",
	WriteFile:     "Create or replace a file of the workspace.",
	DeleteFile:    "Delete one file of the workspace.",
	AccessNetwork: "Fetch a URL with GET, and return it or save it at path.",
	AccessSecrets: "Say which of the named secrets are set. It never returns their values.",
	ExecuteGit:    "Run git in the workspace.",
	AccessBrowser: "Load a URL in headless Chromium and return the rendered text. With path, also save a PNG screenshot.",
	AccessMCP:     "Start a stdio MCP server in the sandbox, and call one of its tools.",
	AuditLog:      "Return the newest entries of the audit trail.",
}

// Purpose says what the action does; "" for one that is always refused.
func (k Kind) Purpose() string { return purposes[k] }

// Required lists the payload keys that the action cannot do without.
func (k Kind) Required() []string { return k.shape().required }
