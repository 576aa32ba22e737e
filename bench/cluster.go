//go:build linux

package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

// idleTime lets the platform finish what follows its start.
const idleTime = 20 * time.Second

// A cluster is the one that tools/cluster.sh runs the benchmark in.
type cluster struct {
	client  kubernetes.Interface
	gateway string
}

func runOnCluster() error {
	c, err := install()
	if err != nil {
		return err
	}
	time.Sleep(idleTime)
	var idle float64
	for _, part := range []string{"/rouse-controller", "/rouse-gateway", "/rouse-store", "/rouse-events"} {
		found := memoryOf("Pss", part)
		if len(found) != 1 {
			return fmt.Errorf("%s has %d processes, not 1", part, len(found))
		}
		log.Printf("Idle, %s holds %.1f MiB PSS.", part[1:], found[0])
		idle += found[0]
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "MEASURE\tMEDIAN\tLEAST\tMOST\tRATIO")
	for _, token := range []bool{true, false} {
		with := map[bool]string{true: "with a token", false: "without a token"}[token]
		log.Printf("Waking %d services, and starting as many bare Pods, %s.", *wakes, with)
		wake, bare, err := c.measureWakes(token)
		if err != nil {
			return err
		}
		fmt.Fprintf(table, "bare Pod %s, ms\t%s\n", with, bare.cells("%.0f"))
		fmt.Fprintf(table, "wake %s, ms\t%s%.2f times the bare Pod\n", with, wake.cells("%.0f"), wake.median()/bare.median())
	}
	if err := c.deploy("autoscaling.knative.dev/min-scale: '3'", true, "idle"); err != nil {
		return err
	}
	if err := get(c.gateway, "idle.default.localhost"); err != nil {
		return err
	}
	time.Sleep(idleTime)
	fmt.Fprintf(table, "idle sidecar, MiB RSS\t%s\n", memoryOf("Rss", "/rouse-queue").cells("%.1f"))
	fmt.Fprintf(table, "idle platform, MiB PSS\t%.1f\n", idle)
	return table.Flush()
}

func command(stdin, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", program, args[0], err, output)
	}
	return string(output), err
}

// install has one replica of each part.
func install() (*cluster, error) {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil || os.Getenv("ROUSE_CLUSTER") == "" {
		return nil, errors.New("-cluster needs a cluster of its own: use `make bench-cluster`")
	}
	config.QPS = -1
	for _, archive := range []string{"rouse-image.tar", "hello.tar", "beacon.tar"} {
		if _, err := command("", "tools/cluster.sh", "load", "bin/"+archive); err != nil {
			return nil, err
		}
	}
	if _, err := command("", *rousePath, "install", "--image", "dev.local/rouse:latest", "--replicas", "1", "--event-replicas", "1", "--domain", "localhost"); err != nil {
		return nil, err
	}
	address, err := command("", "kubectl", "-n", "knative-serving", "get", "service", "rouse-gateway", "-o", "jsonpath={.spec.clusterIP}")
	if err != nil {
		return nil, err
	}
	client, err := kubernetes.NewForConfig(config)
	return &cluster{client, address + ":80"}, err
}

// deploy makes Services of the example. Without a token their Pods have no volume.
func (*cluster) deploy(annotations string, token bool, names ...string) error {
	spec := "containers: [{image: dev.local/hello}]"
	if !token {
		spec += ", automountServiceAccountToken: false"
	}
	_, err := command(manifest(annotations, spec, names), *rousePath, "apply", "-f", "-")
	return err
}

// memoryOf returns a line of smaps_rollup, in MiB, for each process of a program.
func memoryOf(line, program string) (found samples) {
	figure := regexp.MustCompile(`\n` + line + `:\s+(\d+) kB`)
	processes, _ := filepath.Glob("/proc/[0-9]*")
	for _, process := range processes {
		command, _ := os.ReadFile(process + "/cmdline")
		if strings.TrimSuffix(string(command), "\x00") != program {
			continue
		}
		rollup, _ := os.ReadFile(process + "/smaps_rollup")
		if match := figure.FindSubmatch(rollup); match != nil {
			kibibytes, _ := strconv.ParseFloat(string(match[1]), 64)
			found = append(found, kibibytes/1024)
		}
	}
	return found
}
