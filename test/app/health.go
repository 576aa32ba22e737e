package main

import (
	"io"
	"net"
	"net/http"
	"os"
	"time"
)

var healthFile = os.Getenv("HEALTH_FILE")

func healthy() bool {
	_, err := os.Stat(healthFile)
	return !sick.Load() && (healthFile == "" || err == nil)
}

// showHealthOnPort listens on an address for as long as the program is healthy.
func showHealthOnPort(address string) {
	await := func(state bool) {
		for healthy() != state {
			time.Sleep(20 * time.Millisecond)
		}
	}
	for {
		await(true)
		listener, err := net.Listen("tcp", address)
		must(err)
		go func() { _ = http.Serve(listener, http.NotFoundHandler()) }()
		await(false)
		must(listener.Close())
	}
}

// grpcHealth spells out its one message, since the gRPC library would double the program's size.
func grpcHealth(w http.ResponseWriter, r *http.Request) {
	const serving, notServing = 1, 2
	status := byte(notServing)
	if healthy() {
		status = serving
	}
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "application/grpc")
	w.Header().Set("Trailer", "Grpc-Status")
	_, _ = w.Write([]byte{0, 0, 0, 0, 2, 1 << 3, status}) // not compressed, two bytes long, field 1
	w.Header().Set("Grpc-Status", "0")
}
