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
)

const userAgent = "kube-probe/rouse"

// Check runs a probe once.
func (t *Target) Check(ctx context.Context, probe *Probe) error {
	ctx, cancel := context.WithTimeout(ctx, seconds(probe.TimeoutSeconds, time.Second))
	defer cancel()
	port := cmp.Or(probe.Port, t.Port)
	switch {
	case probe.Exec != nil:
		return t.Exec(ctx, probe.Exec)
	case probe.HTTP != nil:
		return t.get(ctx, port, probe.HTTP)
	case probe.GRPC != nil:
		return t.health(ctx, port, *probe.GRPC)
	}
	conn, err := t.Dial(ctx, port)
	if err != nil {
		return err
	}
	return conn.Close()
}

func (t *Target) transport(ctx context.Context, port uint16) *http.Transport {
	return &http.Transport{
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return t.Dial(ctx, port) },
		TLSClientConfig:        &tls.Config{InsecureSkipVerify: true}, // the peer is the instance itself
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: 64 << 10,
	}
}

func (t *Target) get(ctx context.Context, port uint16, action *HTTP) error {
	scheme, path := "http", "/"+strings.TrimPrefix(action.Path, "/")
	if action.TLS {
		scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("%s://127.0.0.1:%d%s", scheme, port, path), nil)
	if err != nil {
		return err
	}
	if action.Header != nil {
		request.Header = action.Header.Clone()
	}
	request.Host = request.Header.Get("Host")
	request.Header.Set("User-Agent", cmp.Or(request.UserAgent(), userAgent))
	response, err := t.transport(ctx, port).RoundTrip(request)
	if err != nil {
		return fmt.Errorf("GET %s: %w", path, err)
	}
	_ = response.Body.Close()
	if response.StatusCode < 200 || response.StatusCode >= 400 {
		return fmt.Errorf("GET %s answers %d", path, response.StatusCode)
	}
	return nil
}

func seconds(n int32, unset time.Duration) time.Duration {
	if n <= 0 {
		return unset
	}
	return time.Duration(n) * time.Second
}
