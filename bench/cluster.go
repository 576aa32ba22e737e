//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

// clusterSettleTime lets the Pods finish what follows their start.
const clusterSettleTime = 20 * time.Second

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
	return run([]part{{"empty", measureEmptyCluster}, {"wake", c.measureWakes}, {"rate", c.measureRates}})
}

func measureEmptyCluster(r *report) error {
	time.Sleep(clusterSettleTime)
	var idle float64
	for _, program := range []string{"/rouse-controller", "/rouse-gateway", "/rouse-store", "/rouse-events"} {
		found := memoryOf("Pss", program)
		if len(found) != 1 {
			return fmt.Errorf("%s has %d processes, not 1", program, len(found))
		}
		r.add("idle "+program[1:], "MiB PSS", found...)
		idle += found[0]
	}
	r.add("idle platform", "MiB PSS", idle).atMost(115, "%.0f MiB", idle)
	return nil
}

// measureRates loads one instance through a gateway and its sidecar, and the same program with neither.
func (c *cluster) measureRates(r *report) error {
	if err := c.deploy(oneInstance, true, "warm"); err != nil {
		return err
	}
	time.Sleep(clusterSettleTime)
	r.add("idle sidecar", "MiB RSS", memoryOf("Rss", "/rouse-queue")...)
	stop, err := startDirect()
	if err != nil {
		return err
	}
	defer stop()
	direct, gateway := &side{address: directAddress, host: "direct"}, &side{address: c.gateway, host: hostOf("warm")}
	if err := loadInTurns(direct, gateway); err != nil {
		return err
	}
	r.add("direct", rateUnit, direct.rates...)
	r.add("through gateway and sidecar", rateUnit, gateway.rates...).atLeast(0.18, "%.3f of direct", gateway.over(direct))
	_, err = command("", *rousePath, "delete", "warm")
	return err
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

// install puts Rouse on the cluster, with one replica of each of its programs.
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
	spec := strings.Replace(helloSpec, "250m", "100m", 1) // or the nodes could not hold them all
	if !token {
		spec += ", automountServiceAccountToken: false"
	}
	_, err := command(manifest(annotations, spec, names...), *rousePath, "apply", "-f", "-")
	return err
}
