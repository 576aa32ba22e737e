// Package probe runs a container's startup, readiness and liveness probes.
package probe

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const userAgent = "kube-probe/rouse"

// A Target is one run of a container. A probe reaches nothing else, whatever host it names.
type Target struct {
	Container *corev1.Container
	// Port gets the requests. It is 0 for a sidecar.
	Port uint16
	Dial func(ctx context.Context, port uint16) (net.Conn, error)
	Exec func(ctx context.Context, args []string) error
}

// check runs a probe once.
func (t *Target) check(ctx context.Context, probe *corev1.Probe) error {
	ctx, cancel := context.WithTimeout(ctx, seconds(probe.TimeoutSeconds, time.Second))
	defer cancel()
	switch {
	case probe.Exec != nil:
		return t.Exec(ctx, probe.Exec.Command)
	case probe.HTTPGet != nil:
		return t.get(ctx, probe.HTTPGet)
	case probe.GRPC != nil:
		return t.health(ctx, probe.GRPC)
	case probe.TCPSocket != nil:
		return t.connect(ctx, t.port(probe.TCPSocket.Port))
	}
	return t.connect(ctx, t.Port)
}

// port resolves a name or 0. Admission has checked that a name is the container's own.
func (t *Target) port(port intstr.IntOrString) uint16 {
	if port.Type == intstr.Int {
		return cmp.Or(uint16(port.IntVal), t.Port)
	}
	return cmp.Or(t.Port, uint16(port.IntValue()))
}

func (t *Target) connect(ctx context.Context, port uint16) error {
	conn, err := t.Dial(ctx, port)
	if err != nil {
		return err
	}
	return conn.Close()
}

func (t *Target) get(ctx context.Context, action *corev1.HTTPGetAction) error {
	port, path := t.port(action.Port), "/"+strings.TrimPrefix(action.Path, "/")
	scheme := strings.ToLower(string(cmp.Or(action.Scheme, corev1.URISchemeHTTP)))
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("%s://127.0.0.1:%d%s", scheme, port, path), nil)
	if err != nil {
		return err
	}
	for _, header := range action.HTTPHeaders {
		request.Header.Add(header.Name, header.Value)
	}
	request.Host = request.Header.Get("Host")
	request.Header.Set("User-Agent", cmp.Or(request.UserAgent(), userAgent))
	transport := &http.Transport{
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return t.Dial(ctx, port) },
		TLSClientConfig:        &tls.Config{InsecureSkipVerify: true}, // the peer is the instance itself
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: 64 << 10,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("GET %s: %w", path, err)
	}
	_ = response.Body.Close()
	if response.StatusCode < 200 || response.StatusCode >= 400 {
		return fmt.Errorf("GET %s answers %d", path, response.StatusCode)
	}
	return nil
}

func (t *Target) health(ctx context.Context, action *corev1.GRPCAction) error {
	port := cmp.Or(uint16(action.Port), t.Port)
	client, err := grpc.NewClient(fmt.Sprintf("passthrough:///127.0.0.1:%d", port),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithUserAgent(userAgent),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return t.Dial(ctx, port) }))
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	request := &healthv1.HealthCheckRequest{}
	if action.Service != nil {
		request.Service = *action.Service
	}
	response, err := healthv1.NewHealthClient(client).Check(ctx, request)
	if err == nil && response.GetStatus() != healthv1.HealthCheckResponse_SERVING {
		return fmt.Errorf("the gRPC health service answers %s", response.GetStatus())
	}
	return err
}

func seconds(n int32, unset time.Duration) time.Duration {
	if n <= 0 {
		return unset
	}
	return time.Duration(n) * time.Second
}
