package sandbox

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// deniedCalls reach other processes, the kernel's rarely used corners, or state
// that no namespace separates.
var deniedCalls = []uint32{
	unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PIDFD_GETFD,
	unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_SYSLOG, unix.SYS_ACCT, unix.SYS_QUOTACTL,
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD,
	unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER,
	unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT, unix.SYS_FSOPEN,
	unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR, unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_OPEN_BY_HANDLE_AT,
	unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD,
	unix.SYS_REBOOT, unix.SYS_SWAPON, unix.SYS_SWAPOFF,
}

// seccompFilter is the deny list as the BPF program that bwrap loads.
var seccompFilter = sync.OnceValues(func() ([]byte, error) {
	arch, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !known {
		return nil, fmt.Errorf("there is no seccomp filter for %s", runtime.GOARCH)
	}
	// Offsets in struct seccomp_data; both architectures are little-endian.
	const number, architecture, arg0, arg1 = 0, 4, 16, 24
	const x32Bit = 0x40000000
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	jump := func(test uint16, k uint32, ifTrue, ifFalse uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: k, Jt: ifTrue, Jf: ifFalse}
	}
	answer := func(k uint32) unix.SockFilter { return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: k} }
	allow, deny := answer(unix.SECCOMP_RET_ALLOW), answer(unix.SECCOMP_RET_ERRNO|uint32(unix.EPERM))
	unknown := answer(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS))

	// Another ABI numbers its calls differently, and would slip past the list.
	program := []unix.SockFilter{
		load(architecture), jump(unix.BPF_JEQ, arch, 1, 0), answer(unix.SECCOMP_RET_KILL_PROCESS),
		load(number), jump(unix.BPF_JGE, x32Bit, 0, 1), unknown,
	}
	for i, call := range deniedCalls {
		program = append(program, jump(unix.BPF_JEQ, call, uint8(len(deniedCalls)-i+10), 0))
	}
	program = append(program,
		// These two ioctls type into a terminal.
		jump(unix.BPF_JEQ, unix.SYS_IOCTL, 0, 3), load(arg1),
		jump(unix.BPF_JEQ, unix.TIOCSTI, 8, 0), jump(unix.BPF_JEQ, unix.TIOCLINUX, 7, 6),
		// Other socket families, such as vsock, are not held by the network namespace.
		jump(unix.BPF_JEQ, unix.SYS_SOCKET, 0, 5), load(arg0),
		jump(unix.BPF_JEQ, unix.AF_UNIX, 3, 0), jump(unix.BPF_JEQ, unix.AF_INET, 2, 0),
		jump(unix.BPF_JEQ, unix.AF_INET6, 1, 0), jump(unix.BPF_JEQ, unix.AF_NETLINK, 0, 1),
		allow, deny,
	)
	return binary.Append(nil, binary.LittleEndian, program)
})
