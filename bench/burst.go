//go:build linux

package main

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const burstClients, burstTime, napTime = 50, 20 * time.Second, 100 * time.Millisecond

// measureBurst has many clients come at once to a service at zero, whose instances take one request each.
func measureBurst(s *server, r *report) error {
	var answered samples
	for range min(*rounds, 3) {
		spec := "containerConcurrency: 1, containers: [{image: dev.local/nap, " + limits + "}]"
		if err := errors.Join(s.apply(manifest(shortWindow, spec, "nap")), s.awaitSleep()); err != nil {
			return err
		}
		n, err := burst(s.gateway, hostOf("nap"))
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
func burst(address, host string) (int64, error) {
	transport := &http.Transport{MaxIdleConnsPerHost: burstClients}
	defer transport.CloseIdleConnections()
	var clients sync.WaitGroup
	var answered, failed atomic.Int64
	end := time.Now().Add(burstTime)
	for range burstClients {
		clients.Go(func() {
			request, _ := http.NewRequest(http.MethodGet, "http://"+address, nil)
			for request.Host = host; time.Now().Before(end); {
				response, err := transport.RoundTrip(request)
				if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusOK {
					failed.Add(1)
				} else if time.Now().Before(end) {
					answered.Add(1)
				}
			}
		})
	}
	if clients.Wait(); failed.Load() > 0 {
		return 0, fmt.Errorf("%d requests failed", failed.Load())
	}
	return answered.Load(), nil
}
