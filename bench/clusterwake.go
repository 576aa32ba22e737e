//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// node1 is where the benchmark runs.
const node1 = "10.200.0.1"

// measureWakes takes turns between a wake and a bare Pod. Each begins with no Pod in the namespace, so
// that neither shares the two cores with the end of the other.
func (c *cluster) measureWakes(token bool) (wake, bare samples, err error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(node1)})
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = listener.Close() }()
	names := make([]string, *wakes)
	for i := range names {
		names[i] = fmt.Sprintf("sleeper-%d", i)
	}
	if err := c.deploy("autoscaling.knative.dev/window: 6s", token, names...); err != nil {
		return nil, nil, err
	}
	for _, name := range names {
		if err := c.awaitNoPods(); err != nil {
			return nil, nil, err
		}
		began := time.Now()
		if err := get(c.gateway, name+".default.localhost"); err != nil {
			return nil, nil, err
		}
		wake = append(wake, millisSince(began))
		if _, err := command("", *rousePath, "delete", name); err != nil {
			return nil, nil, err
		}
		took, err := c.startBarePod(listener, token)
		if err != nil {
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
			time.Sleep(5 * quiet) // the kubelet tidies up
			return err
		}
	}
	return errors.New("the services did not go to sleep")
}
