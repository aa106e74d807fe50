package action

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"cyberbrain/internal/hint"
	"cyberbrain/internal/text"
)

// Request is everything that an approval covers. Its JSON is the canonical form
// that is hashed and stored, so a field is never renamed or reordered, and a
// new one is omitted when empty: grants must outlive an upgrade.
type Request struct {
	Identity string `json:"identity"`
	Action   Kind   `json:"action"`
	// Workspace is the folder as typed after Parse, and its real path once the gate has resolved it.
	Workspace string `json:"workspace,omitempty"`

	Code      string          `json:"code,omitempty"`
	CodeFile  string          `json:"code_file,omitempty"`
	Path      string          `json:"path,omitempty"`
	Content   string          `json:"content,omitempty"`
	URL       string          `json:"url,omitempty"`
	Args      []string        `json:"args,omitempty"`
	Command   []string        `json:"command,omitempty"`
	Tool      string          `json:"tool,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Limit     int             `json:"limit,omitempty"`
	// Stdin and Files belong to a command given as words, which has no Code.
	Stdin []byte `json:"stdin,omitempty"`
	Files []File `json:"files,omitempty"`
	Agent *Agent `json:"agent,omitempty"`

	Hosts     []string `json:"hosts,omitempty"`
	Secrets   []string `json:"secrets,omitempty"`
	MayChange []string `json:"may_change,omitempty"`

	Limits      Limits   `json:"limits,omitzero"`
	Interpreter string   `json:"interpreter,omitempty"`
	Mounts      []Mount  `json:"mounts,omitempty"`
	SearchPath  []string `json:"search_path,omitempty"`
	GitName     string   `json:"git_name,omitempty"`
	GitEmail    string   `json:"git_email,omitempty"`
}

// File is a file that a request depends on, by its hash.
type File struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

// Limits bound what an action may use. Sizes are in bytes.
type Limits struct {
	Timeout   time.Duration `json:"timeout_ns,omitempty"`
	Memory    int64         `json:"memory,omitempty"`
	Processes int64         `json:"processes,omitempty"`
	Tmp       int64         `json:"tmp,omitempty"`
	FileSize  int64         `json:"file_size,omitempty"`
	Output    int64         `json:"output,omitempty"`
}

// DefaultLimits apply where neither the payload nor the policy says otherwise.
func DefaultLimits() Limits {
	return Limits{Timeout: 30 * time.Second, Memory: 2 << 30, Processes: 256, Tmp: 1 << 30, FileSize: 4 << 30, Output: 1 << 20}
}

// The author of commits made in a sandbox, unless the policy names another.
const (
	GitName  = "cyberbrain"
	GitEmail = "cyberbrain@localhost"
)

// Mount makes a host path visible in the sandbox, read-only and at the same
// place. With Link set it is a symbolic link to that target, and shows nothing.
type Mount struct {
	Path string `json:"path"`
	Link string `json:"link,omitempty"`
}

// Sealed is a request in its canonical form, with the SHA-256 of that form.
type Sealed struct {
	Body   []byte
	Digest string
}

// Seal encodes the request. With an error the result is fit for the record of
// a refusal only: JSON would give two different byte strings the same digest.
func (r *Request) Seal() (Sealed, error) {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false) // or stored arguments would read differently from those that ran
	err := encoder.Encode(r)
	body := bytes.TrimSpace(encoded.Bytes())
	if err == nil && !validText(reflect.ValueOf(*r)) {
		err = hint.With(errors.New("the request holds bytes that are not UTF-8 text"), "rename the file or folder, or put such data in a file")
	}
	sum := sha256.Sum256(body)
	return Sealed{body, hex.EncodeToString(sum[:])}, err
}

func validText(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.String:
		return utf8.ValidString(v.String())
	case reflect.Pointer:
		return v.IsNil() || validText(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			if !validText(v.Field(i)) {
				return false
			}
		}
	case reflect.Slice:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() != reflect.Uint8; i++ {
			if !validText(v.Index(i)) {
				return false
			}
		}
	}
	return true
}

// Unseal decodes a canonical request.
func Unseal(body []byte) (*Request, error) {
	r := new(Request)
	return r, json.Unmarshal(body, r)
}

// Differences names the fields in which two canonical requests differ.
func Differences(a, b []byte) ([]string, error) {
	var before, after map[string]json.RawMessage
	if err := errors.Join(json.Unmarshal(a, &before), json.Unmarshal(b, &after)); err != nil {
		return nil, err
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return bytes.Equal(before[name], after[name]) }), nil
}

// Needs lists the actions that must each be allowed for the request to run.
func (r *Request) Needs() []Kind {
	needs := []Kind{r.Action}
	if len(r.Hosts) > 0 && r.Action != AccessNetwork {
		needs = append(needs, AccessNetwork)
	}
	if len(r.Secrets) > 0 && r.Action != AccessSecrets {
		needs = append(needs, AccessSecrets)
	}
	return needs
}

// Supplied lists the free text that whoever asked put in the request.
func (r *Request) Supplied() []string {
	if r.Agent != nil {
		return []string{string(r.Arguments)} // its source may well hold a setting's usual value
	}
	return slices.Concat([]string{r.Code, r.CodeFile, r.Path, r.Content, r.URL, r.Tool, string(r.Arguments), string(r.Stdin)}, r.Args, r.Command, r.Hosts, r.MayChange)
}

// ReachesOut reports whether the request has hosts or secrets.
func (r *Request) ReachesOut() bool { return len(r.Hosts) > 0 || len(r.Secrets) > 0 || r.URL != "" }

// UsesProxy reports whether its sandbox gets the proxy, which reaches its hosts only.
func (r *Request) UsesProxy() bool { return len(r.Hosts) > 0 || r.Agent != nil && r.Agent.Online }

// Writes reports whether the action can change a lasting workspace.
func (r *Request) Writes() bool {
	return r.Workspace != "" && (r.Action.StartsProcess() || r.Path != "" && r.Action != ReadFile)
}

// Resource says in a few words what the action works on, for lists.
func (r *Request) Resource() string {
	subject := cmp.Or(r.URL, r.Path, r.CodeFile, text.Command(r.Command...), text.Command(r.Args...),
		strings.TrimSpace(r.Code), text.Join(r.Secrets))
	if r.Tool != "" { // a tool's name says nothing of what its server does
		subject = text.Clip(subject, 55) + ": " + r.Tool
	}
	if r.Agent != nil {
		subject = r.Agent.resource(string(r.Arguments))
	}
	return text.Clip(strings.Join(strings.Fields(text.Clip(subject, 400)), " "), 80)
}
