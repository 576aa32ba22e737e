//go:build linux

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"rouse.dev/rouse/internal/testenv/acme"
	"rouse.dev/rouse/internal/testenv/selfsigned"
)

// secureGet returns the answer to one request, and the certificate that came with it.
func (u *user) secureGet(roots *x509.CertPool, url string) (body string, cert *x509.Certificate, err error) {
	transport := u.transport()
	defer transport.CloseIdleConnections()
	transport.ForceAttemptHTTP2 = true
	transport.TLSClientConfig = &tls.Config{RootCAs: roots, VerifyConnection: func(state tls.ConnectionState) error {
		if cert = state.PeerCertificates[0]; state.NegotiatedProtocol != "h2" {
			return fmt.Errorf("the protocol is %q", state.NegotiatedProtocol)
		}
		return nil
	}}
	body, err = post(transport, url)
	return body, cert, err
}

func (u *user) expectSecure(roots *x509.CertPool, url, want string) {
	u.t.Helper()
	body, _, err := u.secureGet(roots, url)
	u.must(err)
	equal(u.t, url, body, want)
}

// tlsSecret stores a new self-signed certificate, and returns the roots that trust it.
func (u *user) tlsSecret(name, host string) *x509.CertPool {
	u.t.Helper()
	return u.datedTLSSecret(name, host, -time.Hour, time.Hour)
}

func (u *user) datedTLSSecret(name, host string, from, until time.Duration) *x509.CertPool {
	u.t.Helper()
	certPEM, keyPEM := selfsigned.PEM(u.t, host, from, until)
	u.apply(fmt.Sprintf("{apiVersion: v1, kind: Secret, type: kubernetes.io/tls, metadata: {name: %s}, stringData: {tls.crt: %q, tls.key: %q}}",
		name, certPEM, keyPEM))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	return roots
}

func TestHTTPSFromSecrets(t *testing.T) {
	const url = "https://shop.example.org:8443"
	u := soleUser(t)
	u.apply(ksvc("shop", plain))
	contains(t, u.fails(mapping("shop.example.org", "{ref: {apiVersion: v1, kind: Service, name: shop}, tls: {secretName: cert}}"), "rouse", "apply", "-f", "-"), `Secret "cert"`)
	u.tlsSecret("cert", "other.example.org")
	untilNamed := func(fault string) {
		u.until("the status says "+fault, func() bool {
			return strings.Contains(u.untilMapping("shop.example.org", "CertificateProvisionFailed").Status.Condition("Ready").Message, fault)
		})
	}
	untilNamed("other.example.org")
	roots := u.tlsSecret("cert", "shop.example.org")
	equal(t, "URL", u.untilMapping("shop.example.org", "").Status.URL, url)
	u.expectSecure(roots, url+"/header?name=X-Forwarded-Proto", "https")
	u.expectAnswer("http://shop.example.org:8080", 200, "Hello World!\n")

	u.tlsSecret("cert", "other.example.org")
	untilNamed("other.example.org")
	u.expectSecure(roots, url, "Hello World!\n")
	u.datedTLSSecret("cert", "shop.example.org", -time.Hour, -time.Minute)
	untilNamed("expired")
	u.expectSecure(roots, url, "Hello World!\n")

	roots = u.datedTLSSecret("cert", "shop.example.org", 3*time.Second, time.Hour) // held back at first
	u.until("the new certificate is served", func() bool {
		_, _, err := u.secureGet(roots, url)
		return err == nil
	})

	operator := &user{t, u.server, "knative-serving"}
	wildcard := operator.tlsSecret("wildcard", "*.default.localhost")
	u.until("the Service has an HTTPS URL", func() bool { return u.service("shop").Status.URL == "https://shop.default.localhost:8443" })
	operator.run("kubectl", "patch", "secret", "wildcard", "-p", `{"stringData": {"tls.key": "damaged"}}`)
	u.until("the damage is named", func() bool { return strings.Contains(operator.run("kubectl", "get", "events"), "InvalidCertificate") })
	u.expectSecure(wildcard, "https://shop.default.localhost:8443", "Hello World!\n")
	operator.datedTLSSecret("wildcard", "*.default.localhost", -time.Hour, -time.Minute)
	u.until("the date is named", func() bool { return strings.Contains(operator.run("kubectl", "get", "events"), "expired") })
	u.expectSecure(wildcard, "https://shop.default.localhost:8443", "Hello World!\n")
	wildcard = operator.tlsSecret("wildcard", "*.default.localhost")

	u.configure("config-network", "http-protocol", "Redirected")
	u.until("plain requests are redirected", func() bool { return u.status("shop", "/") == http.StatusMovedPermanently })

	u.restart()
	u.expectSecure(roots, url, "Hello World!\n")
	u.expectSecure(wildcard, "https://shop.default.localhost:8443", "Hello World!\n")
	u.expectAnswer("http://shop.example.org:8080", http.StatusMovedPermanently, "")

	output, err := u.try("", "rouse", "secret", "delete", "cert")
	u.must(err)
	u.restart()
	contains(t, output, "domain shop.example.org")
	u.expectAnswer("http://shop.example.org:8080", http.StatusMovedPermanently, "")
}

func TestHTTPSThroughACME(t *testing.T) {
	t.Parallel()
	needContainers(t)
	const url = "https://shop.example.org:8443"
	s := newServer(t.TempDir(), "--domain", "apps.example.org", "--acme-email", "ops@example.org")
	// Nothing listens where the CA tries TLS-ALPN, so HTTP-01 must get past the redirect.
	ca := acme.Start(t, 8080, 1, s.address, acme.Validity(45*time.Second))
	s.args = append(s.args, "--acme-directory", ca.Directory, "--acme-roots", ca.RootsFile)
	u := launch(t, s)
	u.configure("config-network", "http-protocol", "Redirected")
	contains(t, u.apply(ksvc("shop", plain)), "https://shop.default.apps.example.org:8443")
	u.expectSecure(ca.Issuer(), "https://shop.default.apps.example.org:8443", "Hello World!\n")
	equal(t, "output", u.run("rouse", "domain", "add", "shop.example.org", "shop"), url+"\n")
	u.expectAnswer("http://shop.example.org:8080", http.StatusMovedPermanently, "")

	_, first, err := u.secureGet(ca.Issuer(), url)
	u.must(err)
	u.until("the certificate is renewed", func() bool {
		_, cert, err := u.secureGet(ca.Issuer(), url)
		u.must(err)
		return !cert.Equal(first)
	})
	ca.Stop()
	u.must(u.stop())
	u.must(u.start())
	u.expectSecure(ca.Issuer(), url, "Hello World!\n")
}

func TestGRPCStreamAndWebSocketOverTLS(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	const host = "streams.example.org"
	roots := u.tlsSecret("cert", host)
	u.apply(ksvc("streams", "{spec: {containers: [{image: APP, ports: [{name: h2c, containerPort: 9000}]}]}}"))
	u.run("rouse", "domain", "add", host, "streams", "--tls-secret", "cert")

	conn, err := grpc.NewClient(u.address+":8443", grpc.WithAuthority(host), grpc.WithTransportCredentials(credentials.NewClientTLSFromCert(roots, "")))
	u.must(err)
	defer func() { _ = conn.Close() }()
	stream, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/test.Echo/Stream")
	u.must(err)
	var message healthpb.HealthCheckRequest // any message with a text will do
	for _, text := range []string{"one", "two"} {
		u.must(errors.Join(stream.SendMsg(&healthpb.HealthCheckRequest{Service: text}), stream.RecvMsg(&message)))
		equal(t, "echo", message.GetService(), text)
	}
	u.must(stream.CloseSend())
	equal(t, "end of the stream", stream.RecvMsg(&message), io.EOF)

	transport := u.transport()
	transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	socket, _, err := websocket.Dial(t.Context(), "wss://"+host+":8443/websocket", &websocket.DialOptions{HTTPClient: &http.Client{Transport: transport}})
	u.must(err)
	u.must(socket.Write(t.Context(), websocket.MessageText, []byte("ping")))
	_, echo, err := socket.Read(t.Context())
	u.must(errors.Join(err, socket.Close(websocket.StatusNormalClosure, "")))
	equal(t, "echo", string(echo), "ping")
}
