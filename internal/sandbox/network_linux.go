package sandbox

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A socket belongs for good to the network it was made in. So a helper inside,
// which is this same binary, makes sockets and hands them out, and we use them.
const (
	helperFlag = "--sandbox-socket-helper"
	// networkShim starts the helper from descriptor 6, to talk on 5.
	networkShim = `(/proc/self/fd/6 ` + helperFlag + ` >/dev/null 2>&1 3>&- 4<&- &); exec 5<&- 6<&-; ` + shim
	fdHelper    = 5
)

// BeHelperIfAsked never returns in a process that a sandbox started as its
// helper. Every program that starts sandboxes calls it first.
func BeHelperIfAsked() {
	if len(os.Args) != 2 || os.Args[1] != helperFlag {
		return
	}
	// Code that runs later must not reach our binary through /proc.
	if unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) != nil {
		os.Exit(1)
	}
	for family := make([]byte, 1); ; {
		if n, err := unix.Read(fdHelper, family); errors.Is(err, unix.EINTR) {
			continue
		} else if n <= 0 {
			os.Exit(0)
		}
		fd, err := unix.Socket(int(family[0]), unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
		if err != nil {
			_, _ = unix.Write(fdHelper, family)
			continue
		}
		_ = unix.Sendmsg(fdHelper, family, unix.UnixRights(fd), nil, 0)
		_ = unix.Close(fd)
	}
}

// socket returns a new TCP socket in the sandbox's network, and address as the kernel takes it.
func (b *Box) socket(address netip.AddrPort) (*os.File, unix.Sockaddr, error) {
	var family byte = unix.AF_INET6
	var target unix.Sockaddr = &unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())}
	if address.Addr().Is4() {
		family, target = unix.AF_INET, &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	}
	b.helperTurn.Lock()
	defer b.helperTurn.Unlock()
	if err := b.helper.SetDeadline(time.Now().Add(startTimeout)); err != nil {
		return nil, nil, err
	}
	if _, err := b.helper.Write([]byte{family}); err != nil {
		return nil, nil, err
	}
	messages, err := receive(b.helper)
	for _, message := range messages {
		if fds, err := unix.ParseUnixRights(&message); err == nil && len(fds) == 1 {
			return os.NewFile(uintptr(fds[0]), "socket"), target, nil
		}
	}
	return nil, nil, errors.Join(errors.New("the sandbox's network helper gave no socket"), err)
}

// Listen listens on the loopback of a sandbox whose profile has Network.
func (b *Box) Listen(address netip.AddrPort) (net.Listener, error) {
	socket, target, err := b.socket(address)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	if err := unix.Bind(int(socket.Fd()), target); err != nil {
		return nil, err
	}
	if err := unix.Listen(int(socket.Fd()), unix.SOMAXCONN); err != nil {
		return nil, err
	}
	return net.FileListener(socket)
}

// Dial connects to the loopback of a sandbox whose profile has Network.
func (b *Box) Dial(ctx context.Context, address netip.AddrPort) (net.Conn, error) {
	socket, target, err := b.socket(address)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	raw, err := socket.SyscallConn()
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Now()) })()
	var result error
	// Asked again once the socket is writable, connect gives the outcome.
	err = raw.Write(func(fd uintptr) bool {
		result = unix.Connect(int(fd), target)
		return !errors.Is(result, unix.EINPROGRESS) && !errors.Is(result, unix.EALREADY)
	})
	if err = errors.Join(err, result); err != nil {
		return nil, err
	}
	return net.FileConn(socket)
}
