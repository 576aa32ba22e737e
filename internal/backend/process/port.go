package process

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"syscall"
)

// A program binds its port some time after it was chosen. Linux by default gives out none of these
// to a socket that asks for any, so nothing takes one by chance meanwhile and gets the program's requests.
const firstPort, lastPort = 61000, 65535

// A port is a TCP port that is set aside for one program.
type port struct {
	number uint16
	// claim is the UDP port of the same number. Every server on the machine sees that it is taken.
	claim *net.UDPConn
}

// takePort returns a free port of a range, ends included. The caller releases it.
func takePort(first, last int) (port, error) {
	count := last - first + 1
	start := rand.IntN(count)
	for i := range count {
		p, err := claimPort(uint16(first + (start+i)%count))
		if err == nil {
			return p, nil
		}
		if !errors.Is(err, syscall.EADDRINUSE) {
			return port{}, fmt.Errorf("finding a free port: %w", err)
		}
	}
	return port{}, fmt.Errorf("all ports from %d to %d are in use: run fewer instances, or use container isolation", first, last)
}

func claimPort(number uint16) (port, error) {
	claim, err := net.ListenUDP("udp4", net.UDPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(loopback), number)))
	if err != nil {
		return port{}, err
	}
	p := port{number, claim}
	if err := tryBind(number); err != nil {
		p.release()
		return port{}, err
	}
	return p, nil
}

// tryBind binds as the least lenient program would: on all addresses, and with no SO_REUSEADDR. It
// holds off forks, since a child would keep the socket, and so the port, until its exec.
func tryBind(number uint16) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	return errors.Join(syscall.Bind(socket, &syscall.SockaddrInet4{Port: int(number)}), syscall.Close(socket))
}

func (p port) release() {
	if p.claim != nil {
		_ = p.claim.Close()
	}
}
