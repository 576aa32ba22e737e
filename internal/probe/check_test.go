package probe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
)

// targetOf serves on 8080, and has the given listeners behind its ports.
func targetOf(ports map[uint16]net.Listener) *Target {
	return &Target{Port: 8080, Dial: func(ctx context.Context, port uint16) (net.Conn, error) {
		if ports[port] == nil {
			return nil, errors.New("refused")
		}
		return new(net.Dialer).DialContext(ctx, "tcp", ports[port].Addr().String())
	}}
}

func wantCheck(t *testing.T, target *Target, probe Probe, want string) {
	t.Helper()
	probe.TimeoutSeconds = 60
	err := target.Check(t.Context(), &probe)
	if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("%+v: got %v, want %q", probe, err, want)
	}
}

func TestHTTPAndTCP(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/moved", http.RedirectHandler("/absent", http.StatusFound))
	mux.HandleFunc("/ok", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("shop.test/picky", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != "k" || r.URL.RawQuery != "deep=1" || !strings.HasPrefix(r.UserAgent(), "kube-probe/") {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	plain, secure := httptest.NewServer(mux), httptest.NewTLSServer(mux)
	defer plain.Close()
	defer secure.Close()
	target := targetOf(map[uint16]net.Listener{8080: plain.Listener, 8443: secure.Listener})

	wantCheck(t, target, Probe{HTTP: &HTTP{Path: "ok"}}, "")
	wantCheck(t, target, Probe{HTTP: &HTTP{Path: "/ok", TLS: true}, Port: 8443}, "")
	wantCheck(t, target, Probe{HTTP: &HTTP{Path: "/moved"}}, "")
	wantCheck(t, target, Probe{HTTP: &HTTP{Path: "/picky?deep=1", Header: http.Header{"Host": {"shop.test"}, "X-Key": {"k"}}}}, "")
	wantCheck(t, target, Probe{HTTP: &HTTP{Path: "/absent"}}, "GET /absent answers 404")
	wantCheck(t, target, Probe{HTTP: &HTTP{Path: "/ok"}, Port: 81}, "refused")
	wantCheck(t, target, Probe{}, "")
	wantCheck(t, target, Probe{Port: 81}, "refused")
}

func TestGRPC(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, status := grpc.NewServer(), health.NewServer()
	status.SetServingStatus("cart", healthv1.HealthCheckResponse_NOT_SERVING)
	healthv1.RegisterHealthServer(server, status)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	target := targetOf(map[uint16]net.Listener{8080: listener})
	wantCheck(t, target, Probe{GRPC: new("")}, "")
	wantCheck(t, target, Probe{GRPC: new("cart")}, "NOT_SERVING")
	wantCheck(t, target, Probe{GRPC: new("absent")}, "unknown service")
	wantCheck(t, target, Probe{GRPC: new(""), Port: 81}, "refused")
}
