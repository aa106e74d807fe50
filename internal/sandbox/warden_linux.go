package sandbox

import (
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// warden leads the process group of every bwrap, and kills that group when we end.
// If we are killed just as a bwrap starts, --die-with-parent takes bwrap before it
// has released its child, which would then wait for ever.
type warden struct {
	once sync.Once
	cmd  *exec.Cmd
	life io.Closer
	err  error
}

// group starts the warden if need be, and returns its process group.
func (w *warden) group() (int, error) {
	w.once.Do(func() {
		w.cmd = exec.Command("/bin/sh", "-c", "read -r _; kill -KILL 0")
		w.cmd.Env, w.cmd.Dir, w.cmd.SysProcAttr = []string{}, "/", &syscall.SysProcAttr{Setpgid: true}
		if w.life, w.err = w.cmd.StdinPipe(); w.err == nil {
			w.err = w.cmd.Start()
		}
	})
	if w.err != nil {
		return 0, w.err
	}
	return w.cmd.Process.Pid, nil
}

// dismiss is for when no sandbox is left.
func (w *warden) dismiss() {
	w.once.Do(func() { w.err = os.ErrClosed })
	if w.err == nil {
		w.life.Close()
		_ = w.cmd.Wait() // it kills itself
	}
}
