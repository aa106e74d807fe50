package gatetest

import (
	"archive/zip"
	"bytes"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// Server is a loopback server that counts its connections.
type Server struct {
	*httptest.Server
	// Host is its address and port.
	Host        string
	Connections atomic.Int32
}

// Serve starts a server for the length of the test.
func Serve(t testing.TB, secure bool, handler http.Handler) *Server {
	s := &Server{Server: httptest.NewUnstartedServer(handler)}
	s.Host = s.Listener.Addr().String()
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.Connections.Add(1)
		}
	}
	if secure {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	return s
}

// Trust is the variable that makes cyberbrain trust a secure server.
func (s *Server) Trust(t testing.TB) string {
	file := filepath.Join(t.TempDir(), "roots.pem")
	Write(t, file, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})))
	return "SSL_CERT_FILE=" + file
}

// Git runs git on the host, in a repository that the test itself made.
func Git(t testing.TB, dir string, args ...string) string {
	cmd := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1")
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

// GitServer is git's own HTTP server, with these files in /team/app.git. It asks
// for token as the password, unless that is empty.
func GitServer(t testing.TB, token string, files map[string]string) http.Handler {
	root, work := t.TempDir(), t.TempDir()
	for name, content := range files {
		Write(t, filepath.Join(work, name), content)
	}
	Git(t, work, "init", "-q")
	Git(t, work, "add", "-A")
	Git(t, work, "commit", "-qm", "first")
	Git(t, work, "clone", "-q", "--bare", ".", root+"/team/app.git")
	backend := &cgi.Handler{Path: strings.TrimSpace(Git(t, work, "--exec-path")) + "/git-http-backend", Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != token {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	})
}

// PackageIndex serves, under /simple/, a wheel of one module with this code.
func PackageIndex(t testing.TB, project, module, code string) http.Handler {
	var wheel bytes.Buffer
	name := strings.ReplaceAll(project, "-", "_") + "-1.0"
	archive := zip.NewWriter(&wheel)
	for path, content := range map[string]string{
		module + ".py": code, name + ".dist-info/RECORD": "", name + ".dist-info/METADATA": "Metadata-Version: 2.1\nName: " + project + "\nVersion: 1.0\n",
		name + ".dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
	} {
		file, err := archive.Create(path)
		require.NoError(t, err)
		fmt.Fprint(file, content)
	}
	require.NoError(t, archive.Close())
	mux := http.NewServeMux()
	mux.HandleFunc("/simple/"+project+"/{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!DOCTYPE html><a href="%s-py3-none-any.whl">wheel</a>`, name)
	})
	mux.HandleFunc("/simple/"+project+"/{wheel}", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(wheel.Bytes()) })
	return mux
}

// Tree describes all that is under dir: kinds, modes, contents and link targets.
func Tree(t require.TestingT, dir string) map[string]string {
	tree := map[string]string{}
	require.NoError(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		content, _ := os.Readlink(path)
		if info.Mode().IsRegular() {
			read, err := os.ReadFile(path)
			require.NoError(t, err)
			content = string(read)
		}
		tree[strings.TrimPrefix(path, dir)] = info.Mode().String() + " " + content
		return nil
	}))
	return tree
}

// Holding lists the files under dir that hold text.
func Holding(t testing.TB, dir, text string) (paths []string) {
	for path, content := range Tree(t, dir) {
		if strings.Contains(path+content, text) {
			paths = append(paths, path)
		}
	}
	return paths
}

// NodeModules is the folder in which make test installs the official MCP packages.
func NodeModules(t testing.TB) string {
	dir, err := filepath.Abs(".")
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if modules := filepath.Join(dir, "bin/tools/mcp/node_modules"); isThere(modules) {
			return modules
		}
	}
	t.Fatal("the MCP packages are not installed; make test installs them")
	return ""
}

func isThere(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
