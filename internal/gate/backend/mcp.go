package backend

import (
	"cyberbrain/internal/action"
	"cyberbrain/internal/sandbox"
	"cyberbrain/internal/version"
)

func prepareMCP(r *action.Request, m *Machine) (err error) {
	if r.Files, err = hashNamedFiles(r); err == nil {
		r.Interpreter, err = m.FindPython(r)
	}
	return err
}

func mcpCommand(r *action.Request) sandbox.Command {
	c := driver(r, "_cb_mcp.py", append([]string{version.Number, r.Tool}, r.Command...)...)
	c.Stdin = r.Arguments
	return c
}
