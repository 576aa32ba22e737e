//go:build linux

package main

import (
	"bufio"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const burstClients, burstTime, napTime = 50, 20 * time.Second, 100 * time.Millisecond

// measureBurst has many clients come at once to a service at zero, whose instances take one request each.
func measureBurst(s *server, r *report) error {
	var answered samples
	for range min(*rounds, 3) {
		spec := "containerConcurrency: 1, " + napSpec
		if err := errors.Join(s.apply(manifest(shortWindow, spec, "nap")), s.awaitSleep()); err != nil {
			return err
		}
		n, err := burst(s.gateway, hostOf("nap"), burstTime)
		if err := errors.Join(err, s.rouse(nil, "delete", "nap"), s.awaitSleep()); err != nil {
			return err
		}
		answered = append(answered, float64(n))
	}
	ideal := float64(burstClients * burstTime / napTime)
	r.add("burst from zero", "responses", answered...).atLeast(0.9, "%.3f of the ideal", answered.median()/ideal)
	return nil
}

// burst counts the responses that come in time. Those that come later must not fail either.
func burst(address, host string, length time.Duration) (int64, error) {
	var clients errgroup.Group
	var answered atomic.Int64
	end := time.Now().Add(length)
	for range burstClients {
		clients.Go(func() error {
			conn, err := net.Dial("tcp", address)
			if err != nil {
				return err
			}
			defer func() { _ = conn.Close() }()
			for replies := bufio.NewReader(conn); ; answered.Add(1) {
				if _, err := ask(conn, replies, host); err != nil || time.Now().After(end) {
					return err
				}
			}
		})
	}
	err := clients.Wait()
	return answered.Load(), err
}
