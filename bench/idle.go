//go:build linux

package main

import (
	"errors"
	"fmt"
	"log"
	"math"
	"slices"
	"time"
)

// settleTime lets the platform finish what follows its start.
const settleTime = 10 * time.Second

// sleepMemory is the default, in MiB, on all but a small machine.
const sleepMemory = 512

// measureEmpty starts a server on a new data folder, alone on the machine.
func measureEmpty(r *report) error {
	var ready, untrimmed, memory, anonymous samples
	for range *rounds {
		s, err := newServer(0)
		if err != nil {
			return err
		}
		began := time.Now()
		if err = s.start(); err == nil {
			ready = append(ready, millisSince(began))
			untrimmed = append(untrimmed, s.process().memory("Pss"))
			time.Sleep(settleTime)
			memory, anonymous = append(memory, s.process().memory("Pss")), append(anonymous, s.process().memory("Pss_Anon"))
		}
		if err := errors.Join(err, s.stop()); err != nil {
			return err
		}
	}
	r.add("empty platform, start to ready", "ms", ready...).atMost(2000, "%.0f ms", ready.median())
	r.add("empty platform, as it gets ready", "MiB PSS", untrimmed...)
	r.add("empty platform, 10 s later", "MiB PSS", memory...).atMost(170, "%.0f MiB", memory.median()).note("%.0f MiB of it not from files", anonymous.median())
	return nil
}

// measureIdle has three servers side by side: with no services, a tenth of them, and all.
func measureIdle(r *report) (err error) {
	counts := []int{0, *services / 10, *services}
	var servers []*server
	for number, count := range counts {
		var s *server
		if s, err = startServer(number, "--sleep-memory", fmt.Sprint(sleepMemory, "Mi")); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, s.stop()) }()
		servers = append(servers, s)
		log.Printf("Deploying %d services, each of which runs and goes to sleep.", count)
		for batch := range slices.Chunk(numbered("idle", count), 50) {
			if err := s.apply(manifest(shortWindow, helloSpec, batch...)); err != nil {
				return err
			}
		}
		if err := s.awaitSleep(); err != nil {
			return err
		}
	}
	watchIdle(r, servers, counts)
	if err := measureApply(r, servers[0], servers[2]); err != nil {
		return err
	}
	return measureRestart(r, servers[2])
}

func watchIdle(r *report, servers []*server, counts []int) {
	log.Printf("Watching them for %v.", *idleFor)
	var cpu, own []float64
	for _, s := range servers {
		cpu = append(cpu, s.process().cpu().Seconds())
	}
	time.Sleep(*idleFor)
	for i, s := range servers {
		cpu[i], own = 100*(s.process().cpu().Seconds()-cpu[i])/idleFor.Seconds(), append(own, s.process().memory("Pss"))
	}
	each := func(from, to int) float64 { return (own[to] - own[from]) * 1024 / float64(counts[to]-counts[from]) }
	var memory, load []*row
	for i, count := range counts {
		name := fmt.Sprintf("%d idle services", count)
		memory, load = append(memory, r.add(name, "MiB PSS of the server", own[i])), append(load, r.add(name, "% of a core", cpu[i]))
	}
	memory[1].note("%.0f KiB each", each(0, 1))
	memory[2].atMost(150, "%.0f KiB each", each(0, 2)).atMost(math.Round(each(0, 1)), "%.0f KiB for each past the first tenth", each(1, 2))
	load[2].atMost(2, "%.2f", cpu[2]).note("%.2f more than with none", cpu[2]-cpu[0])
	load[1].note("%.2f more than with none", cpu[1]-cpu[0])
	var parked float64
	for _, child := range servers[2].process().children() {
		parked += child.memory("Pss")
	}
	r.add("their prepared sandboxes", "MiB PSS", parked).atMost(sleepMemory, "%.0f MiB", parked)
}

// measureApply deploys to an empty server and to a full one in turns.
func measureApply(r *report, empty, full *server) error {
	var taken [2]samples
	for _, name := range numbered("new", 4**rounds) {
		for i, s := range []*server{empty, full} {
			time.Sleep(2 * quiet)
			took, err := s.timeApply(name, "autoscaling.knative.dev/window: 1h")
			if err != nil {
				return err
			}
			taken[i] = append(taken[i], took)
		}
	}
	r.add("apply to Ready", "ms", taken[0]...).atMost(200, "%.0f ms", taken[0].median())
	r.add(fmt.Sprintf("apply to Ready among %d", *services), "ms", taken[1]...).atMost(1.3, "%.2f times that", taken[1].median()/taken[0].median())
	return nil
}

// measureRestart times from the new process's start until a sleeping service has answered.
func measureRestart(r *report, s *server) error {
	var taken samples
	for round := range min(*rounds, 3) {
		if err := s.halt(); err != nil {
			return err
		}
		began := time.Now()
		if err := s.start(); err != nil {
			return err
		}
		if _, err := get(s.gateway, hostOf(fmt.Sprint("idle-", round))); err != nil {
			return err
		}
		taken = append(taken, millisSince(began))
	}
	r.add(fmt.Sprintf("restart with %d, to a first response", *services), "ms", taken...).atMost(5000, "%.0f ms", taken.median())
	return nil
}
