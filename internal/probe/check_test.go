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
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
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

func wantCheck(t *testing.T, target *Target, handler corev1.ProbeHandler, want string) {
	t.Helper()
	err := target.check(t.Context(), &corev1.Probe{ProbeHandler: handler, TimeoutSeconds: 60})
	if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("%v: got %v, want %q", &handler, err, want)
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

	for _, tt := range []struct {
		get  corev1.HTTPGetAction
		want string
	}{
		{corev1.HTTPGetAction{Path: "ok"}, ""},
		{corev1.HTTPGetAction{Path: "/ok", Port: intstr.FromString("http1"), Host: "127.0.0.2"}, ""},
		{corev1.HTTPGetAction{Path: "/ok", Port: intstr.FromInt32(8443), Scheme: corev1.URISchemeHTTPS}, ""},
		{corev1.HTTPGetAction{Path: "/moved"}, ""},
		{corev1.HTTPGetAction{Path: "/picky?deep=1", HTTPHeaders: []corev1.HTTPHeader{{Name: "host", Value: "shop.test"}, {Name: "X-Key", Value: "k"}}}, ""},
		{corev1.HTTPGetAction{Path: "/absent"}, "GET /absent answers 404"},
		{corev1.HTTPGetAction{Path: "/ok", Port: intstr.FromInt32(81)}, "refused"},
	} {
		wantCheck(t, target, corev1.ProbeHandler{HTTPGet: &tt.get}, tt.want)
	}
	wantCheck(t, target, corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{}}, "")
	wantCheck(t, target, corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(81)}}, "refused")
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
	wantCheck(t, target, corev1.ProbeHandler{GRPC: &corev1.GRPCAction{}}, "")
	wantCheck(t, target, corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Service: new("cart")}}, "NOT_SERVING")
	wantCheck(t, target, corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: 81}}, "refused")
}
