//go:build linux

package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"time"
)

// A round of load has these many connections, and lasts this long.
const connections, loadTime = 64, 3 * time.Second

// measureRates loads one instance through the gateway, and the bare program, in turns.
func measureRates(s *server) (gateway, direct samples, err error) {
	if err := s.deploy("autoscaling.knative.dev/min-scale: '1', autoscaling.knative.dev/max-scale: '1'", "warm"); err != nil {
		return nil, nil, err
	}
	stop, err := startDirect()
	if err != nil {
		return nil, nil, err
	}
	defer stop()
	for range *rounds {
		for _, side := range []struct {
			address string
			rates   *samples
		}{{directAddress, &direct}, {gatewayAddress, &gateway}} {
			rate, err := wrk(side.address, "warm.default.localhost")
			if err != nil {
				return nil, nil, err
			}
			*side.rates = append(*side.rates, rate)
		}
	}
	return gateway, direct, nil
}

var (
	wrkRate     = regexp.MustCompile(`Requests/sec:\s+([0-9.]+)`)
	wrkFailures = regexp.MustCompile(`Non-2xx|Socket errors`)
)

func wrk(address, host string) (float64, error) {
	output, err := exec.Command("wrk", "-t2", fmt.Sprint("-c", connections), fmt.Sprint("-d", loadTime), "-H", "Host: "+host, "http://"+address+"/").CombinedOutput()
	if err != nil {
		return 0, fmt.Errorf("running wrk: %w: %s", err, output)
	}
	rate := wrkRate.FindSubmatch(output)
	if rate == nil || wrkFailures.Match(output) {
		return 0, fmt.Errorf("requests failed: %s", output)
	}
	return strconv.ParseFloat(string(rate[1]), 64)
}
