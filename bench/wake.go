//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	directPort    = "9000"
	directAddress = "127.0.0.1:" + directPort
	// quiet lets the work that follows one sample end before the next.
	quiet = 200 * time.Millisecond
)

// measureWakes wakes each of many sleeping services once, and starts the bare program in between.
func measureWakes(s *server) (wake, plain samples, err error) {
	names := make([]string, *wakes)
	for i := range names {
		names[i] = fmt.Sprintf("sleeper-%d", i)
	}
	// The window outlasts the measurement, so that no service goes back to sleep during it.
	window := 6 + *wakes*int(3*quiet)/int(time.Second)
	if err := s.deploy(fmt.Sprintf("autoscaling.knative.dev/window: %ds", window), names...); err != nil {
		return nil, nil, err
	}
	if err := s.awaitChildren(*wakes); err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		time.Sleep(quiet)
		began := time.Now()
		if err := get(gatewayAddress, name+".default.localhost"); err != nil {
			return nil, nil, err
		}
		wake = append(wake, millisSince(began))

		time.Sleep(quiet)
		began = time.Now()
		stop, err := startDirect()
		if err != nil {
			return nil, nil, err
		}
		plain = append(plain, millisSince(began))
		stop()
	}
	return wake, plain, errors.Join(s.rouse(nil, append([]string{"delete"}, names...)...), s.awaitChildren(0))
}

func (s *server) awaitChildren(wantParked int) error {
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(quiet) {
		if parked, others := s.children(); parked == wantParked && others == 0 {
			return nil
		}
	}
	return errors.New("the services did not go to sleep")
}

func millisSince(t time.Time) float64 { return time.Since(t).Seconds() * 1000 }

// startDirect runs the example with no container, and returns once it has answered.
func startDirect() (stop func(), err error) {
	cmd := exec.Command(*helloPath)
	cmd.Env = []string{"PORT=" + directPort}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	stop = func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	for deadline := time.Now().Add(10 * time.Second); ; {
		if err = get(directAddress, "direct"); err == nil {
			return stop, nil
		}
		if !errors.Is(err, syscall.ECONNREFUSED) || time.Now().After(deadline) {
			stop()
			return nil, err
		}
		// time.Sleep takes a millisecond at the least, which would flatter the wake.
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 100_000}, nil)
	}
}

// get sends one request on a new connection.
func get(address, host string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: %s\r\n\r\n", host)
	res, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err
	}
	if res.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s", host, res.Status)
	}
	return errors.Join(err, res.Body.Close())
}
