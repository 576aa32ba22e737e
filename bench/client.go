//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A round of load has these many connections, and lasts this long.
const connections, loadTime = 64, 2 * time.Second

// get sends one request on a new connection, and returns the depth of sleep that it was woken from, if any.
func get(address, host string) (from string, err error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close() }()
	return ask(conn, bufio.NewReader(conn), host)
}

// ask is not net/http's client, which would repeat a request that is dropped.
func ask(conn net.Conn, replies *bufio.Reader, host string) (from string, err error) {
	if err := conn.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		return "", err
	}
	fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: %s\r\n\r\n", host)
	res, err := http.ReadResponse(replies, nil)
	if err != nil {
		return "", err
	}
	if res.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s", host, res.Status)
	}
	_, from, _ = strings.Cut(res.Header.Get("Server-Timing"), "desc=")
	return from, errors.Join(err, res.Body.Close())
}

// timeGet fails unless the service was at the given depth, which is "" for awake.
func timeGet(address, name, depth string) (millis float64, err error) {
	began := time.Now()
	from, err := get(address, hostOf(name))
	if millis = millisSince(began); err == nil && from != depth {
		err = fmt.Errorf("%s was woken from %q, and not from %q", name, from, depth)
	}
	return millis, err
}

// launch starts a server, and returns when it has answered. It is tried every 0.1 ms.
func launch(cmd *exec.Cmd, address string) (stop func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	stop = func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	}
	for deadline := time.Now().Add(20 * time.Second); ; {
		if _, err = get(address, "direct"); err == nil {
			return stop, nil
		}
		if time.Now().After(deadline) {
			stop()
			return nil, fmt.Errorf("%s does not answer: %w", cmd.Path, err)
		}
		// time.Sleep takes a millisecond at the least, which would flatter the wake.
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 100_000}, nil)
	}
}

// A side is one of the things whose rates are compared.
type side struct {
	address, host string
	rates         samples
}

// over is the median of the rounds' ratios, which a machine whose speed drifts sways least.
func (s *side) over(other *side) float64 {
	var ratios samples
	for round, rate := range s.rates {
		ratios = append(ratios, rate/other.rates[round])
	}
	return ratios.median()
}

// loadInTurns has a first round that does not count, in which connections are made and code is compiled.
func loadInTurns(sides ...*side) error {
	for round := range 1 + 2**rounds {
		for turn := range sides {
			s := sides[(round+turn)%len(sides)]
			rate, err := wrk(s.address, s.host)
			if err != nil {
				return err
			}
			if round > 0 {
				s.rates = append(s.rates, rate)
			}
		}
	}
	return nil
}

var (
	wrkRate     = regexp.MustCompile(`Requests/sec:\s+([0-9.]+)`)
	wrkFailures = regexp.MustCompile(`Non-2xx|Socket errors|Requests/sec:\s+0\.`)
)

func wrk(address, host string) (float64, error) {
	output, err := exec.Command("wrk", "-t2", "--timeout", "1s", fmt.Sprint("-c", connections), fmt.Sprint("-d", loadTime), "-H", "Host: "+host, "http://"+address+"/").CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("running wrk: %w: %s", err, output)
	}
	rate := wrkRate.FindSubmatch(output)
	if rate == nil || wrkFailures.Match(output) {
		return 0, fmt.Errorf("requests failed: %s", output)
	}
	return strconv.ParseFloat(string(rate[1]), 64)
}
