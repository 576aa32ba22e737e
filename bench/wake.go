//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
)

const (
	directPort    = "9000"
	directAddress = "127.0.0.1:" + directPort
	// quiet lets the work that follows one sample end before the next.
	quiet = 150 * time.Millisecond
)

// startDirect runs the example with no container, and returns once it has answered.
func startDirect() (stop func(), err error) {
	cmd := exec.Command(helloPath)
	cmd.Env = []string{"PORT=" + directPort}
	return launch(cmd, directAddress)
}

// wakeInTurns wakes each of many sleeping services once, and starts the floor in between.
func wakeInTurns(s *server, count int, depth string, startFloor func() (stop func(), err error)) (wake, floor samples, err error) {
	// The window outlasts the measurement, so that no service goes back to sleep during it.
	window := 6 + count*int(3*quiet)/int(time.Second)
	names := numbered("sleeper", count)
	if err := errors.Join(s.apply(manifest(fmt.Sprintf("autoscaling.knative.dev/window: %ds", window), helloSpec, names...)), s.awaitSleep()); err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		time.Sleep(quiet)
		took, err := timeGet(s.gateway, name, depth)
		if err != nil {
			return nil, nil, err
		}
		time.Sleep(quiet)
		began := time.Now()
		stop, err := startFloor()
		if err != nil {
			return nil, nil, err
		}
		wake, floor = append(wake, took), append(floor, millisSince(began))
		stop()
	}
	return wake, floor, nil
}

func measurePrepared(s *server, r *report) error {
	wake, plain, err := wakeInTurns(s, *wakes, "prepared", startDirect)
	if err != nil {
		return err
	}
	r.add("plain exec", startUnit, plain...)
	r.add("wake from prepared", startUnit, wake...).
		atMost(2, "%.2f times the exec", wake.median()/plain.median()).
		atMost(4, "p99 %.2f times the median", wake.p99()/wake.median())
	return nil
}

func measureCold(s *server, r *report) error {
	bundle := filepath.Join(s.dir, "bundle")
	if err := makeBundle(bundle); err != nil {
		return err
	}
	wake, runc, err := wakeInTurns(s, min(*wakes, 40), "cold", func() (func(), error) {
		return launch(exec.Command("runc", "--root", filepath.Join(bundle, "state"), "run", "--bundle", bundle, "rouse-bench"), directAddress)
	})
	if err != nil {
		return err
	}
	r.add("runc run", startUnit, runc...)
	r.add("wake from cold", startUnit, wake...).atMost(1.2, "%.2f times runc run", wake.median()/runc.median())
	return nil
}

// makeBundle has runc's own example run the program. It stays in the benchmark's network, and has a
// plain folder for its root, so it does less than a wake.
func makeBundle(dir string) error {
	program, err := os.ReadFile(helloPath)
	if err := errors.Join(err, os.MkdirAll(dir+"/rootfs", 0o755), os.WriteFile(dir+"/rootfs/hello", program, 0o755), exec.Command("runc", "spec", "--bundle", dir).Run()); err != nil {
		return err
	}
	var spec specs.Spec
	text, err := os.ReadFile(dir + "/config.json")
	if err := errors.Join(err, json.Unmarshal(text, &spec)); err != nil {
		return err
	}
	spec.Process.Terminal, spec.Process.Args, spec.Process.Env = false, []string{"/hello"}, []string{"PORT=" + directPort}
	for i, namespace := range spec.Linux.Namespaces {
		if namespace.Type == specs.NetworkNamespace {
			spec.Linux.Namespaces[i].Path = fmt.Sprintf("/proc/%d/ns/net", os.Getpid())
		}
	}
	text, err = json.Marshal(spec)
	return errors.Join(err, os.WriteFile(dir+"/config.json", text, 0o600))
}
