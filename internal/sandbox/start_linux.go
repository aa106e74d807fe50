package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"cyberbrain/internal/action"
)

const startTimeout = 30 * time.Second

// shim says that it is ready on descriptor 3, which tells us its PID, and then
// runs what arrives on 4. If we die first it reads nothing and exits, which
// closes the gap in bwrap's own --die-with-parent.
const shim = `echo >&3 && . /proc/self/fd/4`

// The descriptors of bwrap, after the shim's two and the network helper's two.
const (
	fdInfo = iota + 7
	fdSeccomp
	fdArgs
	fdFirstFile
)

// sealDescriptors keeps what this process inherited out of every sandbox.
var sealDescriptors = sync.OnceValue(func() error {
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		if fd, _ := strconv.Atoi(entry.Name()); fd > 2 {
			unix.CloseOnExec(fd)
		}
	}
	return err
})

func start(w *warden, bwrap string, system []action.Mount, p Profile) (*Box, error) {
	b := &Box{profile: p, exited: make(chan struct{})}
	err := b.spawn(w, bwrap, system)
	if err == nil {
		err = b.awaitShim(bwrap)
	}
	if err == nil && p.Worker != nil && p.Worker.Early {
		err = b.startWorker()
	}
	if err == nil {
		err = b.limit()
	}
	if err != nil {
		b.Close()
		if !errors.Is(err, ErrUnavailable) {
			err = unavailable("run: cyberbrain doctor check", "it could not be set up: %v", err)
		}
		return nil, err
	}
	return b, nil
}

// descriptors opens files in pairs, one end for us and one for bwrap, and keeps
// the first error.
type descriptors struct {
	ours, theirs []*os.File
	err          error
}

func (d *descriptors) pipe(toSandbox bool) *os.File {
	ours, theirs, err := os.Pipe()
	if toSandbox {
		ours, theirs = theirs, ours
	}
	return d.keep(ours, theirs, err)
}

func (d *descriptors) socket() *os.File {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return d.keep(nil, nil, err)
	}
	err = errors.Join(unix.SetsockoptInt(pair[0], unix.SOL_SOCKET, unix.SO_PASSCRED, 1), unix.SetNonblock(pair[0], true))
	return d.keep(os.NewFile(uintptr(pair[0]), "control"), os.NewFile(uintptr(pair[1]), "control"), err)
}

func (d *descriptors) memory(content []byte) *os.File {
	fd, err := unix.MemfdCreate("sandbox", unix.MFD_CLOEXEC)
	if err != nil {
		return d.keep(nil, nil, err)
	}
	file := os.NewFile(uintptr(fd), "sandbox")
	_, err = file.WriteAt(content, 0)
	d.keep(nil, file, err)
	return file
}

func (d *descriptors) keep(ours, theirs *os.File, err error) *os.File {
	d.ours, d.theirs, d.err = append(d.ours, ours), append(d.theirs, theirs), cmp.Or(d.err, err)
	return ours
}

func (b *Box) spawn(w *warden, bwrap string, system []action.Mount) error {
	filter, err := seccompFilter()
	if err = cmp.Or(err, sealDescriptors()); err != nil {
		return err
	}
	group, err := w.group()
	if err != nil {
		return err
	}
	args := append(arguments(system, b.profile, fdFirstFile), "--info-fd", strconv.Itoa(fdInfo), "--seccomp", strconv.Itoa(fdSeccomp))

	var d descriptors
	// Even an empty stdin is a pipe: root could chmod the host's /dev/null through it.
	b.stdin, b.stdout, b.stderr = d.pipe(true), d.pipe(false), d.pipe(false)
	b.control, b.launch = d.socket(), d.pipe(true)
	script := shim
	if b.profile.Network {
		script, b.helper = networkShim, d.socket()
		self, err := os.Open("/proc/self/exe")
		d.keep(nil, self, err)
	} else {
		d.theirs = append(d.theirs, nil, nil)
	}
	// Were this a pipe, our death would stop bwrap halfway and strand its child.
	b.info = d.memory(nil)
	d.memory(filter)
	d.memory([]byte(strings.Join(args, "\x00") + "\x00"))
	for _, file := range etcFiles {
		d.memory([]byte(file.content))
	}
	b.files = append(d.ours, b.info)
	defer func() {
		for _, file := range d.theirs {
			if file != b.info {
				file.Close()
			}
		}
	}()
	if d.err != nil {
		return d.err
	}

	cmd := exec.Command(bwrap, "--args", strconv.Itoa(fdArgs), "/bin/sh", "-c", script)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = d.theirs[0], d.theirs[1], d.theirs[2], d.theirs[3:]
	// bwrap's own environment stays readable inside, at /proc/1/environ.
	cmd.Env, cmd.Dir = []string{}, "/"
	// In the warden's group it also misses Ctrl-C, which is for us to act on.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: group}
	started := make(chan error)
	go b.supervise(cmd, started)
	if err := <-started; err != nil {
		return err
	}
	b.cmd = cmd
	return nil
}

// supervise keeps one thread from start to exit, since bwrap dies with the
// thread that started it. The thread ends with the goroutine.
func (b *Box) supervise(cmd *exec.Cmd, started chan<- error) {
	runtime.LockOSThread()
	err := shieldDevices()
	if err == nil {
		err = cmd.Start()
	}
	if started <- err; err == nil {
		_ = cmd.Wait() // the status is in cmd.ProcessState
		close(b.exited)
	}
}

// shieldDevices gives this thread a view in which the device files are mounted
// read-only. Root owns them, so code could otherwise chmod the host's /dev/null.
func shieldDevices() error {
	var null unix.Stat_t
	if err := unix.Stat("/dev/null", &null); err != nil || int(null.Uid) != os.Geteuid() {
		return err
	}
	err := unix.Unshare(unix.CLONE_NEWNS)
	if err == nil {
		err = unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, "")
	}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		device := "/dev/" + name
		if err == nil {
			err = unix.Mount(device, device, "", unix.MS_BIND, "")
		}
		if err == nil {
			err = unix.Mount("", device, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY|unix.MS_NOSUID, "")
		}
	}
	if err != nil {
		return unavailable("run cyberbrain as an ordinary user, or give root CAP_SYS_ADMIN", "root here cannot make the device files read-only (%v)", err)
	}
	return nil
}

// awaitShim waits for the sandbox to be ready, and learns its first two processes.
func (b *Box) awaitShim(bwrap string) error {
	if err := b.control.SetReadDeadline(time.Now().Add(startTimeout)); err != nil {
		return err
	}
	messages, err := receive(b.control)
	_ = b.control.SetReadDeadline(time.Time{})
	if errors.Is(err, io.EOF) {
		kernel, _ := os.ReadFile("/proc/sys/kernel/osrelease")
		return diagnose(bwrap, b.complaint(), strings.TrimSpace(string(kernel)))
	}
	if err != nil {
		return err
	}
	for _, message := range messages {
		if sender, err := unix.ParseUnixCredentials(&message); err == nil {
			b.pid = int(sender.Pid)
		}
	}
	first := b.firstProcess()
	if first == 0 || b.pid == 0 {
		return fmt.Errorf("%s did not report its processes", bwrap)
	}
	fd, err := unix.PidfdOpen(first, 0)
	if err != nil {
		return fmt.Errorf("pidfd_open needs Linux 5.3 or later: %w", err)
	}
	b.init = os.NewFile(uintptr(fd), "pidfd")
	b.root, err = os.OpenRoot(fmt.Sprintf("/proc/%d/root", b.pid))
	return err
}

// firstProcess is the PID of bwrap's child, or 0 if bwrap has not reported one.
func (b *Box) firstProcess() int {
	var info struct {
		PID int `json:"child-pid"`
	}
	_ = json.NewDecoder(io.NewSectionReader(b.info, 0, 4096)).Decode(&info)
	return info.PID
}

// receive reads one byte from a socket, and returns what came with it.
func receive(socket *os.File) ([]unix.SocketControlMessage, error) {
	conn, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	var n, extraLen int
	var readErr error
	extra := make([]byte, 128)
	err = conn.Read(func(fd uintptr) bool {
		n, extraLen, _, _, readErr = unix.Recvmsg(int(fd), make([]byte, 1), extra, unix.MSG_CMSG_CLOEXEC)
		return !errors.Is(readErr, unix.EAGAIN)
	})
	if err = cmp.Or(err, readErr); err != nil || n == 0 {
		return nil, cmp.Or(err, io.EOF)
	}
	return unix.ParseSocketControlMessage(extra[:extraLen])
}

// limit bounds the shim, and so all that it starts. Set any earlier, the
// process limit would count the user's other processes.
func (b *Box) limit() error {
	l := b.profile.Limits
	// DATA and not AS: runtimes reserve far more address space than they use.
	for resource, want := range map[int]int64{
		unix.RLIMIT_DATA: l.Memory, unix.RLIMIT_NPROC: l.Processes, unix.RLIMIT_FSIZE: l.FileSize, unix.RLIMIT_NOFILE: 8192, unix.RLIMIT_CORE: 0,
	} {
		var current unix.Rlimit
		if err := unix.Prlimit(b.pid, resource, nil, &current); err != nil {
			return err
		}
		bound := min(uint64(want), current.Max)
		if err := unix.Prlimit(b.pid, resource, &unix.Rlimit{Cur: bound, Max: bound}, nil); err != nil {
			return err
		}
	}
	// If the machine runs out of memory, the sandbox goes first.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", b.pid), []byte("1000"), 0)
	b.cgroups = confine(b.pid, l)
	return nil
}
