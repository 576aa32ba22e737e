package certs

import (
	"bytes"
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"rouse.dev/rouse/internal/testenv/selfsigned"
)

func TestOwnWinsOverSharedAndBothCanBeReplaced(t *testing.T) {
	s := newSite(t)
	store := s.store.Load()
	s.set(Host{Name: app, Issue: true})
	s.is(app, None, false, "")
	s.serves(app, nil)

	brief, lasting := selfSigned(t, "*.example.com", 0, time.Hour), selfSigned(t, "*.example.com", 0, 2*time.Hour)
	store.SetShared([]*tls.Certificate{nil, selfSigned(t, "*.example.org", 0, 3*time.Hour), brief})
	s.becomes(app, Shared, true, "")
	s.serves(app, brief.Leaf)
	s.serves("unset.example.com", nil)
	store.SetShared([]*tls.Certificate{brief, lasting})
	s.serves(app, lasting.Leaf)

	for range 2 {
		own := selfSigned(t, app, 0, time.Hour)
		s.set(Host{Name: app, Own: &tls.Certificate{Certificate: own.Certificate, PrivateKey: own.PrivateKey}})
		s.is(app, Own, true, "")
		s.serves("App.Example.COM", own.Leaf)
	}
	s.set(Host{Name: app})
	s.serves(app, lasting.Leaf)
	store.SetShared(nil)
	s.becomes(app, None, false, "")
	s.serves(app, nil)
}

func TestUnfitOwnIsReportedAndNotReplaced(t *testing.T) {
	s := newSite(t)
	s.store.Load().SetShared([]*tls.Certificate{selfSigned(t, app, 0, time.Hour)})
	for complaint, own := range map[string]*tls.Certificate{
		"expired at":               selfSigned(t, app, -time.Hour, -time.Minute),
		"not valid until":          selfSigned(t, app, time.Hour, 2*time.Hour),
		"is for other.example.com": selfSigned(t, "other.example.com", 0, time.Hour),
		"cannot be read":           {},
	} {
		s.set(Host{Name: app, Own: own})
		s.is(app, Own, false, complaint)
	}
}

func TestExpiryIsAnnounced(t *testing.T) {
	s := newSite(t)
	s.store.Load().SetShared([]*tls.Certificate{selfSigned(t, "*.example.org", 0, 2*time.Second)})
	s.set(Host{Name: "app.example.org"})
	s.set(Host{Name: app, Own: selfSigned(t, app, 0, 2*time.Second)})
	s.becomes(app, Own, false, "expired at")
	s.becomes("app.example.org", None, false, "shared certificate for app.example.org expired")
}

func TestFormerOwnerCannotWithdrawAHost(t *testing.T) {
	s := newSite(t)
	store, hosts := s.store.Load(), []Host{{Name: app, Own: selfSigned(t, app, 0, time.Hour)}}
	store.Set("former", hosts)
	store.Set("present", hosts)
	store.Set("former", nil)
	s.is(app, Own, true, "")
	store.Set("present", nil)
	s.is(app, None, false, "")
}

func TestHandshake(t *testing.T) {
	s := newSite(t)
	s.set(Host{Name: app, Own: selfSigned(t, app, 0, time.Hour)})
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = s.secure.Config.ErrorLog
	server.Listener = tls.NewListener(server.Listener, s.store.Load().TLSConfig())
	server.Start()
	defer server.Close()
	dial := func(config *tls.Config) (tls.ConnectionState, error) {
		config.InsecureSkipVerify = true
		conn, err := tls.Dial("tcp", server.Listener.Addr().String(), config)
		if err != nil {
			return tls.ConnectionState{}, err
		}
		_ = conn.CloseWrite()
		_, _ = io.Copy(io.Discard, conn) // takes in the session's ticket
		_ = conn.Close()
		return conn.ConnectionState(), nil
	}

	for _, protocol := range []string{"h2", "http/1.1"} {
		if got, err := dial(&tls.Config{ServerName: app, NextProtos: []string{protocol}}); got.NegotiatedProtocol != protocol {
			t.Errorf("%s was not agreed: %v", protocol, err)
		}
	}
	for name, config := range map[string]*tls.Config{
		"no name":      {},
		"unknown name": {ServerName: "other.example.com"},
		"TLS 1.1":      {ServerName: app, MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11},
		"no challenge": {ServerName: app, NextProtos: []string{"acme-tls/1"}},
	} {
		if _, err := dial(config); err == nil {
			t.Errorf("%s: the handshake succeeded", name)
		}
	}

	returning := &tls.Config{ServerName: app, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
	_, err := dial(returning)
	must(t, err)
	if got, err := dial(returning); !got.DidResume {
		t.Fatalf("the session was not resumed: %v", err)
	}
	s.store.Load().Set(app, nil)
	if _, err := dial(returning); err == nil || !strings.Contains(err.Error(), "unrecognized name") {
		t.Errorf("resuming with a withdrawn host gave %v", err)
	}
}

func TestParseSaysWhatIsWrong(t *testing.T) {
	cert, key := selfsigned.PEM(t, app, 0, time.Hour)
	_, otherKey := selfsigned.PEM(t, app, 0, time.Hour)
	for want, pair := range map[string][2][]byte{
		"swap them":              {key, cert},
		"certificate is not in":  {nil, key},
		"key is not in":          {cert, []byte("text")},
		"passphrase":             {cert, bytes.ReplaceAll(key, []byte("PRIVATE"), []byte("ENCRYPTED PRIVATE"))},
		"certificate is damaged": {bytes.ReplaceAll(key, []byte("PRIVATE KEY"), []byte("CERTIFICATE")), key},
		"another certificate":    {cert, otherKey},
	} {
		if _, err := Parse(pair[0], pair[1]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
