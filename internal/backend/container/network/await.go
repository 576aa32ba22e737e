//go:build linux

package network

import (
	"context"
	"errors"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A port is tried after each shortPause, and once a start has taken quickStart, after each longPause.
	// Both are shared: with two starts under way, each is tried half as often.
	shortPause, longPause = 100 * time.Microsecond, 400 * time.Microsecond
	quickStart            = 10 * time.Millisecond
	// firstEphemeral is that of a new namespace.
	firstEphemeral = 32768
)

// A knocker is a socket that connects again and again, which costs far less than a new Dial.
type knocker struct {
	socket int
	to     unix.Sockaddr
}

// knock does not wait, as a loopback has answered by the time that connect returns.
func (k knocker) knock() bool {
	err := unix.Connect(k.socket, k.to)
	if errors.Is(err, unix.EINPROGRESS) {
		err = unix.Connect(k.socket, k.to)
	}
	return err == nil
}

// AwaitPort returns as soon as Dial would reach a program. It reports false if ctx ends first, or it cannot watch.
func (n *Namespace) AwaitPort(ctx context.Context, port uint16) bool {
	n.host.watchers.Add(1)
	defer n.host.watchers.Add(-1)
	knockers := n.knockers(port)
	for _, k := range knockers {
		defer func() { _ = unix.Close(k.socket) }()
	}
	// Go's own timers wait for whole milliseconds in a process that is otherwise idle.
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return false
	}
	timer := os.NewFile(uintptr(fd), "timer")
	defer func() { _ = timer.Close() }()
	var expiries [8]byte
	for began, round := time.Now(), 0; ctx.Err() == nil && len(knockers) > 0; round++ {
		// Nearly every program is found at the first address, and the others take turns.
		if knockers[0].knock() || round%2 == 1 && knockers[(1+round/2%2)%len(knockers)].knock() {
			return true
		}
		pause := longPause
		if time.Since(began) < quickStart {
			pause = shortPause
		}
		next := unix.NsecToTimespec(pause.Nanoseconds() * int64(n.host.watchers.Load()))
		if unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Value: next}, nil) != nil {
			return false
		}
		if _, err := timer.Read(expiries[:]); err != nil {
			return false
		}
	}
	return false
}

func (n *Namespace) knockers(port uint16) (all []knocker) {
	_ = n.inside(func() error {
		if port >= firstEphemeral { // or a knocker might be given the port, and connect to itself
			if err := os.WriteFile("/proc/sys/net/ipv4/ip_local_reserved_ports", []byte(strconv.Itoa(int(port))), 0); err != nil {
				return err
			}
		}
		for _, address := range n.ownAddresses() {
			family, to := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Port: int(port), Addr: address.As16()})
			if address.Is4() {
				family, to = unix.AF_INET, &unix.SockaddrInet4{Port: int(port), Addr: address.As4()}
			}
			if socket, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0); err == nil {
				all = append(all, knocker{socket, to})
			}
		}
		return nil
	})
	return all
}
