package sandbox

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The probe gives these documentation addresses to the loopback interface of its
// own namespace, so whatever it sends to them comes straight back.
const (
	foreign4 = "192.0.2.1"
	foreign6 = "2001:db8::1"
)

// probeFilterInside runs in the throw-away namespace, and tests whether packets
// to an address that is not a loopback one get through.
func probeFilterInside(outside string) reply {
	rep := inspect()
	if rep.Err != "" {
		return rep
	}
	if rep.View.Namespace == outside || len(rep.View.Interfaces) > 0 {
		return reply{Err: "the probe is not alone in a network namespace, so it sent nothing"}
	}
	var err error
	if rep.Checks, err = filterChecks(); err != nil {
		return reply{Err: "the probe could not set up its namespace: " + err.Error()}
	}
	return rep
}

func filterChecks() ([]Check, error) {
	if err := raiseLoopback(); err != nil {
		return nil, fmt.Errorf("bring loopback up: %w", err)
	}
	udp4, err := udpDenied(checkUDP4, foreign4)
	if err != nil {
		return nil, err
	}
	udp6 := Check{checkUDP6, true, "this kernel has no IPv6"}
	if fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0); !errors.Is(err, unix.EAFNOSUPPORT) {
		unix.Close(fd)
		// A new namespace may inherit this setting. If it stays on, the next step says so.
		_ = os.WriteFile("/proc/sys/net/ipv6/conf/lo/disable_ipv6", []byte("0"), 0)
		if udp6, err = udpDenied(checkUDP6, foreign6); err != nil {
			return nil, err
		}
	}
	tcp4, control, err := tcpUnanswered()
	return []Check{udp4, udp6, tcp4, control}, err
}

// udpDenied adds an address to loopback and sends a datagram to it. A filter
// fails the write at once with EPERM, which nothing else here does.
func udpDenied(name, address string) (Check, error) {
	addr := netip.MustParseAddr(address)
	if err := addAddress(addr); err != nil {
		return Check{}, fmt.Errorf("add %s: %w", addr, err)
	}
	conn, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(addr, 0)))
	if err != nil {
		return Check{}, err
	}
	defer conn.Close()
	// The kernel adds the route to a new IPv6 address in the background.
	for deadline := time.Now().Add(probeTimeout / 4); ; time.Sleep(time.Millisecond) {
		_, err = conn.WriteTo([]byte{0}, conn.LocalAddr())
		if !errors.Is(err, unix.ENETUNREACH) || time.Now().After(deadline) {
			break
		}
	}
	switch {
	case err == nil:
		return Check{name, false, "a datagram to " + address + ", within a throw-away namespace, was not denied"}, nil
	case errors.Is(err, unix.EPERM):
		return Check{name, true, "a datagram to " + address + " was denied with EPERM"}, nil
	}
	return Check{}, err
}

// tcpUnanswered confirms the verdict without a long timeout: it starts to connect
// to the foreign address, and looks again once a later connection over loopback,
// the control, has been made.
func tcpUnanswered() (check, control Check, err error) {
	const settle = 2 * time.Millisecond
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.ParseIP(foreign4)})
	if err != nil {
		return check, control, err
	}
	defer listener.Close()
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return check, control, err
	}
	defer unix.Close(fd)
	target := netip.MustParseAddrPort(listener.Addr().String())
	err = unix.Connect(fd, &unix.SockaddrInet4{Port: int(target.Port()), Addr: target.Addr().As4()})
	if err != nil && !errors.Is(err, unix.EINPROGRESS) && !errors.Is(err, unix.EPERM) {
		return check, control, os.NewSyscallError("connect", err)
	}
	control = loopbackControl()
	time.Sleep(settle)
	if _, err := unix.Getpeername(fd); err == nil {
		return Check{checkTCP4, false, "a connection to " + foreign4 + " was made"}, control, nil
	}
	return Check{checkTCP4, true, "a connection to " + foreign4 + " got no answer"}, control, nil
}

// loopbackIndex is the same in every network namespace.
const loopbackIndex = 1

func raiseLoopback() error {
	return netlink(unix.RTM_NEWLINK, unix.IfInfomsg{Index: loopbackIndex, Flags: unix.IFF_UP, Change: unix.IFF_UP})
}

func addAddress(addr netip.Addr) error {
	family := uint8(unix.AF_INET6)
	if addr.Is4() {
		family = unix.AF_INET
	}
	bytes := addr.AsSlice()
	return netlink(unix.RTM_NEWADDR,
		unix.IfAddrmsg{Family: family, Prefixlen: uint8(addr.BitLen()), Index: loopbackIndex},
		// Without NODAD an IPv6 address cannot be used at once. A prefix route would
		// swallow datagrams until the local route is there, unseen by any filter.
		unix.RtAttr{Len: unix.SizeofRtAttr + 4, Type: unix.IFA_FLAGS},
		uint32(unix.IFA_F_NODAD|unix.IFA_F_NOPREFIXROUTE),
		unix.RtAttr{Len: uint16(unix.SizeofRtAttr + len(bytes)), Type: unix.IFA_LOCAL},
		bytes,
	)
}

// netlink sends the kernel one routing request and returns its verdict.
func netlink(kind uint16, parts ...any) error {
	header := unix.NlMsghdr{Len: unix.SizeofNlMsghdr, Type: kind, Flags: unix.NLM_F_REQUEST | unix.NLM_F_ACK}
	for _, part := range parts {
		header.Len += uint32(binary.Size(part))
	}
	var message []byte
	for _, part := range append([]any{header}, parts...) {
		var err error
		if message, err = binary.Append(message, binary.NativeEndian, part); err != nil {
			return err
		}
	}
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd)
	if err := unix.Sendto(fd, message, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return os.NewSyscallError("sendto", err)
	}
	ack := make([]byte, 1024)
	if _, err := unix.Read(fd, ack); err != nil {
		return os.NewSyscallError("read", err)
	}
	if code := int32(binary.NativeEndian.Uint32(ack[unix.SizeofNlMsghdr:])); code != 0 {
		return syscall.Errno(-code)
	}
	return nil
}
