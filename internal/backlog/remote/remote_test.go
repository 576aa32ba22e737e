package remote_test

import (
	"crypto/tls"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"rouse.dev/rouse/internal/backlog/embedded"
	"rouse.dev/rouse/internal/backlog/remote"
	"rouse.dev/rouse/internal/link"
	"rouse.dev/rouse/internal/testenv/selfsigned"
)

func TestAnOperatorsCredentials(t *testing.T) {
	cert, key := selfsigned.PEM(t, "localhost", -time.Hour, time.Hour)
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		t.Fatal(err)
	}
	options := embedded.Options(t.TempDir())
	options.Host, options.Port, options.Username, options.Password = "127.0.0.1", server.RANDOM_PORT, "rouse", "hunter2"
	options.TLSConfig, options.TLSTimeout = &tls.Config{Certificates: []tls.Certificate{pair}}, 10
	s, err := embedded.Start(options)
	if err != nil {
		t.Fatal(err)
	}
	defer s.WaitForShutdown()
	defer s.Shutdown()
	saved := "\ufeff" + strings.ReplaceAll(string(cert), "\n", "\r\n")
	for name, c := range map[string]struct {
		secret  map[string]string
		failure string
	}{
		"as an editor saves it": {map[string]string{"username": "rouse\n", "password": "hunter2\r\n", "ca.crt": saved}, ""},
		"a wrong password":      {map[string]string{"username": "rouse", "password": "hunter3", "ca.crt": saved}, "Authorization"},
		"no username":           {map[string]string{"password": "hunter2", "ca.crt": saved}, "no username"},
		"no authority":          {map[string]string{"username": "rouse", "password": "hunter2"}, "certificate"},
		"a bad authority":       {map[string]string{"ca.crt": "hunter2"}, "rouse-nats: ca.crt"},
		"half a pair":           {map[string]string{"tls.crt": saved}, "tls.key"},
	} {
		to := link.Storage{URL: strings.Replace(s.ClientURL(), "127.0.0.1", "localhost", 1), Secret: map[string][]byte{}}
		for key, value := range c.secret {
			to.Secret[key] = []byte(value)
		}
		conn, err := remote.Dialer(func() link.Storage { return to })()
		if err == nil {
			conn.Close()
		}
		if err == nil && c.failure != "" || err != nil && (c.failure == "" || !strings.Contains(err.Error(), c.failure) || strings.Contains(err.Error(), "hunter")) {
			t.Errorf("%s: got %v, want %q", name, err, c.failure)
		}
	}
}
