//go:build linux

// Bench measures Rouse beside the floors and the peers that docs/performance.md names. Both sides of a
// ratio are measured in turns, within one run, and one failed request ends the run.
//
// `make bench` runs it. It needs root, and makes a network namespace for itself. `make bench-cluster`
// runs the part for Kubernetes.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"rouse.dev/rouse/internal/testenv/isolate"
)

var (
	rousePath = flag.String("rouse", "bin/rouse", "the server")
	onCluster = flag.Bool("cluster", false, "measure on Kubernetes")
	only      = flag.String("only", "", "the parts to run, separated by commas: prepared, frozen, cold, rate, burst, functions, kafka, empty, idle, and only if it is named, soak; on Kubernetes empty, wake, rate")
	wakes     = flag.Int("wakes", 100, "how many wakes to measure, at most 120, and 40 from cold")
	rounds    = flag.Int("rounds", 5, "how many times to repeat a measure; a load has twice as many rounds, and a burst or a restart at most 3")
	services  = flag.Int("services", 2000, "how many idle services to carry")
	idleFor   = flag.Duration("idle", 150*time.Second, "how long to watch the idle services")
	soakFor   = flag.Duration("soak", 20*time.Minute, "how long the soak lasts")
	chartPath = flag.String("chart", "", "write a chart of the run to this SVG file")
)

const helloPath, napPath = "bin/hello", "bin/nap"

// A part adds its rows to the report.
type part struct {
	name string
	run  func(*report) error
}

var machineParts = []part{
	{"prepared", onServer(measurePrepared)},
	{"frozen", onServer(measureFrozen)},
	{"cold", onServer(measureCold, "--sleep-memory", "0")},
	{"rate", onServer(measureRates)},
	{"burst", onServer(measureBurst)},
	{"functions", onServer(measureFunctions)},
	{"kafka", onServer(measureKafka)},
	{"empty", measureEmpty},
	{"idle", measureIdle},
	{"soak", onServer(measureSoak)},
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	var err error
	switch {
	case os.Geteuid() != 0:
		err = errors.New("the benchmark runs containers, which needs root: run it with sudo")
	case *wakes < 1 || *wakes > 120 || *rounds < 1 || *services < 10:
		err = errors.New("-wakes must be from 1 to 120, -rounds at least 1, and -services at least 10")
	case *onCluster:
		err = runOnCluster()
	case isolate.Inside():
		if err = isolate.RaiseLoopback(); err == nil {
			err = run(machineParts)
		}
	default:
		var status int
		if status, err = isolate.Rerun(); err == nil {
			os.Exit(status)
		}
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(parts []part) error {
	var names []string
	for _, p := range parts {
		names = append(names, p.name)
	}
	chosen := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "soak" })
	if *only != "" {
		chosen = strings.Split(*only, ",")
	}
	var r report
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			return fmt.Errorf("there is no part %q: choose from %s", name, strings.Join(names, ", "))
		}
	}
	for _, name := range chosen {
		log.Printf("\nMeasuring: %s.", name)
		var own report
		if err := parts[slices.Index(names, name)].run(&own); err != nil {
			return fmt.Errorf("%s does not count: %w", name, err)
		}
		if err := own.print(os.Stdout); err != nil {
			return err
		}
		r = append(r, own...)
	}
	if *chartPath == "" {
		return nil
	}
	return os.WriteFile(*chartPath, r.chart(), 0o644)
}

// onServer gives a part a server of its own.
func onServer(measure func(*server, *report) error, flags ...string) func(*report) error {
	return func(r *report) error {
		s, err := startServer(0, flags...)
		if err != nil {
			return err
		}
		return errors.Join(measure(s, r), s.stop())
	}
}

func await(what string, holds func() bool) error {
	for deadline := time.Now().Add(5 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("gave up waiting for " + what)
		}
	}
	return nil
}

func millisSince(t time.Time) float64 { return time.Since(t).Seconds() * 1000 }

func numbered(prefix string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprintf("%s-%d", prefix, i))
	}
	return names
}
