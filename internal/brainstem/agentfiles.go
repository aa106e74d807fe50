package brainstem

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"cyberbrain/internal/approvals"
	"cyberbrain/internal/brainstem/agents"
	"cyberbrain/internal/store"
	"cyberbrain/internal/text"
)

// cataloguePin is the commit of the RAR catalogue that agents may be installed from.
const cataloguePin = "241c6191736a856b6837ef2398447a25710b8d72"

var errBaseClass = badRequest("basic_agent.py is the base class, and cannot be replaced or deleted.")

// safeName folds a file name to plain ASCII that cannot leave a folder.
func safeName(name string) string {
	words := strings.FieldsFunc(norm.NFKD.String(name), func(r rune) bool { return unicode.IsSpace(r) || r == '/' || r == '\\' })
	return strings.Trim(strings.Map(func(r rune) rune {
		if r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_.-", r)) {
			return r
		}
		return -1
	}, strings.Join(words, "_")), "._")
}

// namedFile is the existing file that the request's path names.
func (s *Server) namedFile(r *http.Request) (string, error) {
	exact := r.PathValue("file")
	for _, name := range []string{exact, strings.TrimSuffix(safeName(exact), ".py") + ".py"} {
		if info, err := os.Stat(filepath.Join(s.Home.AgentsDir, name)); err == nil && info.Mode().IsRegular() && filepath.Base(name) == name && filepath.Ext(name) == ".py" {
			return name, nil
		}
	}
	return "", fail(http.StatusNotFound, "There is no agent file '%s'.", safeName(exact))
}

func (s *Server) listAgents(http.ResponseWriter, *http.Request) (any, error) {
	set, err := s.load()
	if err != nil {
		return nil, err
	}
	type file struct {
		agents.Listing
		Install *install `json:"install,omitempty"`
	}
	files := []file{}
	for _, listing := range s.registry.Survey(set) {
		files = append(files, file{listing, s.installs.of(listing.Filename)})
	}
	return object{"files": files}, nil
}

func (s *Server) exportAgent(w http.ResponseWriter, r *http.Request) (any, error) {
	name, err := s.namedFile(r)
	if err != nil {
		return nil, err
	}
	content, err := text.ReadFile(filepath.Join(s.Home.AgentsDir, name), maxBody)
	if err != nil {
		return nil, err
	}
	return attach(w, name, "text/x-python; charset=utf-8", content)
}

// changeAgents makes a change to the agents folder. The approver key on the
// request is its approval; without one it waits for a person.
func (s *Server) changeAgents(r *http.Request, change func(context.Context, agents.Authority) error) error {
	watcher, ctx := s.watch(r.Context(), nil)
	defer watcher.close()
	by := agents.Authority{Observer: watcher}
	if s.isApprover(r) {
		by.ApprovedBy = approvals.Person("web")
	} else if r.Header.Get(approverHeader) != "" {
		return errNeedsKey
	}
	switch err := change(ctx, by); {
	case err == nil:
		_, err = s.load()
		return err
	case errors.Is(err, agents.ErrNoAgent):
		return badRequest("%w", err)
	case errors.Is(err, agents.ErrNameTaken):
		return fail(http.StatusConflict, "%w", err)
	default:
		return fail(http.StatusForbidden, "%w", err)
	}
}

func (s *Server) deleteAgent(_ http.ResponseWriter, r *http.Request) (any, error) {
	if strings.TrimSuffix(safeName(r.PathValue("file")), ".py") == "basic_agent" {
		return nil, errBaseClass
	}
	name, err := s.namedFile(r)
	if err != nil {
		return nil, err
	}
	return ok("Deleted %s. 'cyberbrain changes undo' can bring it back.", name),
		s.changeAgents(r, func(ctx context.Context, by agents.Authority) error { return s.registry.Delete(ctx, name, by) })
}

func (s *Server) importAgent(w http.ResponseWriter, r *http.Request) (any, error) {
	name, content, err := readUpload(w, r)
	if err != nil {
		return nil, err
	}
	stem, isPython := strings.CutSuffix(safeName(name), ".py")
	name = strings.TrimSuffix(stem, "_agent") + "_agent.py"
	digest, revision := strings.ToLower(strings.TrimSpace(r.FormValue("sha256"))), strings.TrimSpace(r.FormValue("source_revision"))
	switch {
	case !isPython || len(name) > 200:
		return nil, badRequest("Only a .py file, with a name of at most 200 characters, can be imported.")
	case name == "basic_agent.py":
		return nil, errBaseClass
	case revision != "" && revision != cataloguePin:
		return nil, badRequest("source_revision must be the catalogue's pinned commit, %s.", cataloguePin)
	case (digest != "" || revision != "") && digest != store.Digest(content):
		return nil, badRequest("The file does not match its SHA-256, so it was not installed.")
	}
	done := "Installed " + name + "."
	if _, err := os.Lstat(filepath.Join(s.Home.AgentsDir, name)); err == nil {
		done += " It replaced a file of that name, which 'cyberbrain changes undo' can bring back."
	}
	var file *agents.File
	err = s.changeAgents(r, func(ctx context.Context, by agents.Authority) (err error) {
		file, err = s.registry.Import(ctx, name, content, by)
		return err
	})
	if err != nil {
		return nil, err
	}
	if file.Missing != "" {
		return ok("%s It will load once it has the package %s.", done, file.Missing), nil
	}
	return ok("%s", done), nil
}
