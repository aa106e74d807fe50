package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cyberbrain/internal/action"
	"cyberbrain/internal/hint"
)

// Box is a sandbox that is ready for one command.
type Box struct {
	profile Profile
	cmd     *exec.Cmd
	exited  chan struct{}
	// init is a pidfd of the sandbox's first process; all others die with it.
	init *os.File
	// pid and root are those of the shim, as the host sees them.
	pid     int
	root    *os.Root
	cgroups cgroups

	helper     *os.File
	helperTurn sync.Mutex

	stdin, stdout, stderr, control, launch, info *os.File
	files                                        []*os.File
	closed                                       sync.Once
}

// Bounds says which totals a cgroup bounds in this sandbox.
func (b *Box) Bounds() Bounds { return b.cgroups.bounds() }

// verify checks that the folders mounted inside are the ones that the profile's
// paths name now. bwrap follows links, and a step could have planted one.
func (b *Box) verify() error {
	if _, err := os.Stat(fmt.Sprintf("/proc/%d/root", b.pid)); err != nil {
		return b.endedEarly()
	}
	folders := map[string]string{}
	if b.profile.Workspace != "" {
		folders[action.WorkspaceDir] = b.profile.Workspace
	}
	for _, m := range b.profile.Mounts {
		if m.Link == "" {
			folders[m.Path] = m.Path
		}
	}
	for _, bind := range b.profile.Binds {
		if bind.Host != "" {
			folders[bind.Inside] = bind.Host
		}
	}
	for inside, host := range folders {
		mounted, err := os.Stat(fmt.Sprintf("/proc/%d/root%s", b.pid, inside))
		if err != nil {
			return b.endedEarly()
		}
		if !isReally(host, mounted) {
			return hint.With(fmt.Errorf("%s was moved or replaced after the request was made", host), "check the folder, then run it again")
		}
	}
	return nil
}

func (b *Box) endedEarly() error {
	return unavailable("run: cyberbrain doctor check", "it ended before it was used (%s)", strings.TrimSpace(b.complaint()))
}

// complaint is what a sandbox that has failed wrote on stderr.
func (b *Box) complaint() string {
	_ = b.stderr.SetReadDeadline(time.Now().Add(time.Second))
	said, _ := io.ReadAll(io.LimitReader(b.stderr, 2048))
	return string(said)
}

// isReally reports whether file is at name, reached through no link.
func isReally(name string, file os.FileInfo) bool {
	f, err := os.OpenFile(name, unix.O_PATH, 0)
	if err != nil {
		return false
	}
	defer f.Close()
	opened, _ := os.Readlink(fmt.Sprintf("/proc/self/fd/%d", f.Fd()))
	info, err := f.Stat()
	return err == nil && opened == name && os.SameFile(info, file)
}

// Run runs the command and closes the sandbox. An error means that the command
// was never handed over.
func (b *Box) Run(ctx context.Context, c Command) (Exit, error) {
	defer b.Close()
	if err := b.deliver(c); err != nil {
		return Exit{}, unavailable("run: cyberbrain doctor check", "the code could not be handed over: %v", err)
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()

	var streams sync.WaitGroup
	var lastWords tail
	streams.Go(func() { drain(c.Stdout, b.stdout) })
	streams.Go(func() { drain(io.MultiWriter(&lastWords, c.Stderr), b.stderr) })
	streams.Go(func() {
		_, _ = b.stdin.Write(c.Stdin) // a program need not read it
		b.stdin.Close()
	})

	var exit Exit
	if c.MaxAnswer > 0 {
		streams.Go(func() {
			exit.Answer, _ = io.ReadAll(io.LimitReader(b.control, c.MaxAnswer))
			b.control.Close()
		})
	}
	select {
	case <-b.exited:
	case <-ctx.Done():
		exit.Killed = ctx.Err()
	}
	b.kill()
	b.stdin.Close()
	streams.Wait()
	exit.Code = b.cmd.ProcessState.ExitCode()
	if status, ok := b.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		exit.Code = 128 + int(status.Signal())
	}
	exit.Limit = limitHit(b.profile.Limits, b.cgroups.hit(), exit.Code, string(lastWords))
	return exit, nil
}

func (b *Box) deliver(c Command) error {
	worker := b.profile.Worker
	if worker != nil && !worker.Early {
		if err := b.startWorker(); err != nil {
			return err
		}
	}
	if err := b.put(c.Files); err != nil {
		return err
	}
	// A script that writes beside its copy must fail, and not lose the file quietly.
	if !c.KeepWritable {
		if err := b.root.Chmod(RunDir[1:], 0o500); err != nil {
			return err
		}
	}
	// Let go now, or this process would pay for taking the mounts down.
	b.root.Close()
	env := append([]string{searchPath(c.SearchPath)}, c.Env...)
	if worker == nil {
		return b.tellShell(launchScript(env, c.Argv, "3>&-"))
	}
	// In the background, so that the timeout holds. A worker that has died shows in its exit code.
	go func() { _, _ = io.WriteString(b.control, workOrder(env, c.Argv)) }()
	return nil
}

func (b *Box) startWorker() error {
	if err := b.put(b.profile.Worker.Files); err != nil {
		return err
	}
	return b.tellShell(launchScript([]string{searchPath(nil)}, b.profile.Worker.Argv, ""))
}

func (b *Box) tellShell(script string) error {
	_, err := io.WriteString(b.launch, script)
	return errors.Join(err, b.launch.Close())
}

func (b *Box) put(files map[string][]byte) error {
	for name, content := range files {
		if path.Dir(name) != "." {
			if err := b.root.MkdirAll(path.Join(RunDir[1:], path.Dir(name)), 0o700); err != nil {
				return err
			}
		}
		if err := b.root.WriteFile(path.Join(RunDir[1:], name), content, 0o400); err != nil {
			return err
		}
	}
	return nil
}

// drain copies a stream. If w fails, the program gets a broken pipe.
func drain(w io.Writer, stream *os.File) {
	_, _ = io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{stream}, make([]byte, 16<<10))
	stream.Close()
}

// tail keeps the end of a stream.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const keep = 2048
	*t = append(*t, p[max(0, len(p)-keep):]...)
	*t = (*t)[max(0, len(*t)-keep):]
	return len(p), nil
}

// kill returns once every process in the sandbox is dead: the kernel reports
// the first one's exit only after all the others'.
func (b *Box) kill() {
	if b.init != nil {
		fd := int(b.init.Fd())
		_ = unix.PidfdSendSignal(fd, unix.SIGKILL, nil, 0)
		for {
			if _, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1); !errors.Is(err, unix.EINTR) {
				break
			}
		}
	}
	if b.cmd == nil {
		return
	}
	select {
	case <-b.exited:
	default:
		// The child of a set-up that hangs does not yet die with bwrap.
		if first := b.firstProcess(); b.init == nil && first > 0 {
			_ = unix.Kill(first, unix.SIGKILL)
		}
		_ = b.cmd.Process.Kill()
		<-b.exited
	}
}

// Close ends the sandbox, used or not.
func (b *Box) Close() {
	b.closed.Do(func() {
		if b.root != nil {
			b.root.Close()
		}
		b.kill()
		for _, file := range append(b.files, b.init) {
			file.Close()
		}
		b.cgroups.remove()
	})
}
