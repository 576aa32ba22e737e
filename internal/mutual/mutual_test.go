package mutual

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"testing"
	"time"
)

func configOf(t *testing.T, c Credentials) *tls.Config {
	t.Helper()
	config, err := c.Config()
	if err != nil {
		t.Fatal(err)
	}
	return config
}

// talk sends a word from a gateway to a sidecar, and returns the sidecar's certificate.
func talk(t *testing.T, gateway, sidecar *tls.Config) (certificate string, err error) {
	t.Helper()
	plain, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = plain.Close() }()
	socket, err := net.Dial("tcp", plain.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = socket.Close() }()
	accepted, err := Listener(plain, sidecar).Accept()
	if err != nil {
		t.Fatal(err)
	}
	heard := make(chan error)
	go func() {
		word, err := io.ReadAll(accepted)
		if _ = accepted.Close(); err == nil && string(word) != "hello" {
			err = errors.New("the sidecar has heard " + string(word))
		}
		heard <- err
	}()
	secure, err := Client(t.Context(), socket, gateway)
	if err != nil {
		return "", errors.Join(err, <-heard)
	}
	_, err = io.WriteString(secure, "hello")
	return string(secure.(conn).Conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Raw), errors.Join(err, secure.(conn).CloseWrite(), <-heard)
}

func TestEachEndTakesOnlyTheOtherOfItsPod(t *testing.T) {
	gateway, sidecar := ForGateway("pod"), ForSidecar("pod")
	for name, c := range map[string]struct {
		gateway, sidecar Credentials
		pass             bool
	}{
		"the two":                        {gateway, sidecar, true},
		"another Pod at the address":     {gateway, Credentials{ForSidecar("other").Seed, sidecar.Peer}, false},
		"the gateway of another Pod":     {Credentials{ForGateway("other").Seed, gateway.Peer}, sidecar, false},
		"a reader of the sidecar's spec": {Credentials{sidecar.Seed, gateway.Peer}, sidecar, false},
	} {
		if _, err := talk(t, configOf(t, c.gateway), configOf(t, c.sidecar)); (err == nil) != c.pass {
			t.Errorf("%s: got %v", name, err)
		}
	}
	anonymous := configOf(t, gateway)
	anonymous.GetClientCertificate = nil
	if _, err := talk(t, anonymous, configOf(t, sidecar)); err == nil {
		t.Error("a client with no certificate was heard")
	}
}

func TestCertificatesRenewThemselvesAndAllowForClocks(t *testing.T) {
	gateway, sidecar := configOf(t, ForGateway("pod")), configOf(t, ForSidecar("pod"))
	began := time.Now()
	at := func(age, skew time.Duration) (string, error) {
		sidecar.Time, gateway.Time = func() time.Time { return began.Add(age) }, func() time.Time { return began.Add(age + skew) }
		return talk(t, gateway, sidecar)
	}
	var last string
	for _, step := range []struct {
		age     time.Duration
		renewed bool
	}{{0, true}, {renewal - time.Second, false}, {renewal, true}, {4000 * validity, true}, {0, true}} {
		cert, err := at(step.age, 0)
		if err != nil || (cert != last) != step.renewed {
			t.Errorf("after %v: renewed is %v, with error %v", step.age, cert != last, err)
		}
		last = cert
	}
	if _, err := at(0, validity-time.Minute); err != nil {
		t.Error(err)
	}
	if _, err := at(0, validity+time.Minute); err == nil {
		t.Error("an expired certificate has passed")
	}
}
