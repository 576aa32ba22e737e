//go:build linux

package main

import (
	"context"
	"errors"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// node1 is where the benchmark runs.
const node1 = "10.200.0.1"

func (c *cluster) measureWakes(r *report) error {
	for _, token := range []bool{true, false} {
		with := map[bool]string{true: " with a token", false: " without a token"}[token]
		wake, bare, err := c.wakeInTurns(token)
		if err != nil {
			return err
		}
		r.add("bare Pod"+with, "ms", bare...)
		r.add("wake"+with, "ms", wake...).atMost(1.4, "%.2f times the bare Pod", wake.median()/bare.median())
	}
	return nil
}

// wakeInTurns takes turns between a wake and a bare Pod. Each begins with no Pod in the namespace, so
// that neither shares the two cores with the end of the other.
func (c *cluster) wakeInTurns(token bool) (wake, bare samples, err error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(node1)})
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = listener.Close() }()
	names := numbered("sleeper", *wakes)
	if err := c.deploy(shortWindow, token, names...); err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		if err := c.awaitNoPods(); err != nil {
			return nil, nil, err
		}
		took, err := timeGet(c.gateway, name, "cold")
		if err != nil {
			return nil, nil, err
		}
		wake = append(wake, took)
		if _, err := command("", *rousePath, "delete", name); err != nil {
			return nil, nil, err
		}
		if took, err = c.startBarePod(listener, token); err != nil {
			return nil, nil, err
		}
		bare = append(bare, took)
	}
	return wake, bare, c.awaitNoPods()
}

// startBarePod times from the request to the API server until both containers have reached main.
func (c *cluster) startBarePod(listener *net.TCPListener, token bool) (millis float64, err error) {
	if err := errors.Join(c.awaitNoPods(), listener.SetDeadline(time.Now().Add(time.Minute))); err != nil {
		return 0, err
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "bare-"}, Spec: corev1.PodSpec{AutomountServiceAccountToken: &token}}
	for _, name := range []string{"first", "second"} {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name, Image: "dev.local/beacon", ImagePullPolicy: corev1.PullNever, Args: []string{listener.Addr().String()}})
	}
	pods, began := c.client.CoreV1().Pods("default"), time.Now()
	if pod, err = pods.Create(context.Background(), pod, metav1.CreateOptions{}); err != nil {
		return 0, err
	}
	for range pod.Spec.Containers {
		conn, err := listener.Accept()
		if err != nil {
			return 0, err
		}
		_ = conn.Close()
	}
	return millisSince(began), pods.Delete(context.Background(), pod.Name, metav1.DeleteOptions{})
}

func (c *cluster) awaitNoPods() error {
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(quiet) {
		pods, err := c.client.CoreV1().Pods("default").List(context.Background(), metav1.ListOptions{})
		if err != nil || len(pods.Items) == 0 {
			time.Sleep(time.Second) // the kubelet tidies up
			return err
		}
	}
	return errors.New("the services did not go to sleep")
}
