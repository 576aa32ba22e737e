//go:build linux

// Bench measures a wake beside a plain exec of the same program, the gateway's rate beside the
// program's own, and a Kafka trigger's rate beside the gateway's. Both sides of a ratio are measured in
// turns, within one run.
//
// `make bench` runs it. It needs root, runc, wrk and Go, and makes a network namespace for itself.
// `make bench-cluster` measures a wake on Kubernetes beside a bare Pod, and the platform's memory.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"text/tabwriter"

	"rouse.dev/rouse/internal/testenv/isolate"
)

var (
	rousePath = flag.String("rouse", "bin/rouse", "the server")
	helloPath = flag.String("hello", "bin/hello", "the example program")
	wakes     = flag.Int("wakes", 40, "how many wakes to measure, at most 100")
	onCluster = flag.Bool("cluster", false, "measure on Kubernetes")
	rounds    = flag.Int("rounds", 5, "how many rounds of load to measure")
	onlyKafka = flag.Bool("kafka", false, "measure only Kafka to a function, beside that function through the gateway")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	switch {
	case os.Geteuid() != 0:
		log.Fatal("the benchmark runs containers, which needs root: run it with sudo")
	case *wakes < 1 || *wakes > 100 || *rounds < 1:
		log.Fatal("-wakes must be from 1 to 100, and -rounds at least 1")
	case *onCluster:
		if err := runOnCluster(); err != nil {
			log.Fatal(err)
		}
		return
	case !isolate.Inside():
		status, err := isolate.Rerun()
		if err != nil {
			log.Fatal(err)
		}
		os.Exit(status)
	}
	if err := errors.Join(isolate.RaiseLoopback(), run()); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	s, err := startServer()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	defer func() { err = errors.Join(err, table.Flush()) }()
	fmt.Fprintln(table, "MEASURE\tMEDIAN\tLEAST\tMOST\tRATIO")
	if !*onlyKafka {
		if err := runServices(s, table); err != nil {
			return err
		}
	}
	log.Printf("Running %d rounds of Kafka.", *rounds)
	kafka, gateway, err := measureKafka(s)
	if err != nil {
		return err
	}
	fmt.Fprintf(table, "a function through the gateway, calls/s\t%s\n", gateway.cells("%.0f"))
	fmt.Fprintf(table, "the function from Kafka, calls/s\t%s%.2f of the gateway\n", kafka.cells("%.0f"), kafka.median()/gateway.median())
	return nil
}

func runServices(s *server, table io.Writer) error {
	log.Printf("Putting %d services to sleep, and waking each.", *wakes)
	wake, exec, err := measureWakes(s)
	if err != nil {
		return err
	}
	log.Printf("Running %d rounds of load.", *rounds)
	gateway, direct, err := measureRates(s)
	if err != nil {
		return err
	}
	fmt.Fprintf(table, "plain exec to first response, ms\t%s\n", exec.cells("%.1f"))
	fmt.Fprintf(table, "wake to first response, ms\t%s%.2f times the exec\n", wake.cells("%.1f"), wake.median()/exec.median())
	fmt.Fprintf(table, "direct, requests/s\t%s\n", direct.cells("%.0f"))
	fmt.Fprintf(table, "through the gateway, requests/s\t%s%.2f of direct\n", gateway.cells("%.0f"), gateway.median()/direct.median())
	return nil
}

type samples []float64

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s samples) cells(format string) string {
	return fmt.Sprintf(format+"\t"+format+"\t"+format+"\t", s.median(), slices.Min(s), slices.Max(s))
}
