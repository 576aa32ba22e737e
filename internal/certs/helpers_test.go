package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"rouse.dev/rouse/internal/testenv"
	"rouse.dev/rouse/internal/testenv/acme"
	"rouse.dev/rouse/internal/testenv/selfsigned"
)

const app = "app.example.com"

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a gateway's two listeners. Its Store can be replaced, as a restart would.
type site struct {
	t             *testing.T
	options       Options
	plain, secure *httptest.Server
	ca            *acme.CA

	store atomic.Pointer[Store]
	// These make a port useless to the CA, as a firewall would.
	blockHTTP, blockTLS atomic.Bool
	// before, if set, sees each plain request first.
	before atomic.Pointer[func(*http.Request)]
	// told has each host's State as of the last call of Changed.
	told sync.Map
}

func newSite(t *testing.T) *site {
	t.Parallel()
	s := &site{t: t}
	s.options = Options{Dir: t.TempDir(), Changed: func(owner string) { s.told.Store(owner, s.store.Load().State(owner)) }}
	s.restart()
	application := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })
	s.plain = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if before := s.before.Load(); before != nil {
			(*before)(r)
		}
		if s.blockHTTP.Load() {
			http.NotFound(w, r)
			return
		}
		s.store.Load().Challenges(application).ServeHTTP(w, r)
	}))
	t.Cleanup(s.plain.Close)
	s.secure = httptest.NewUnstartedServer(application)
	s.secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.secure.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		if s.blockTLS.Load() {
			return nil, io.EOF
		}
		return s.store.Load().TLSConfig(), nil
	}}
	s.secure.StartTLS()
	t.Cleanup(s.secure.Close)
	return s
}

func newSiteWithCA(t *testing.T, options ...acme.Option) *site {
	s := newSite(t)
	port := func(server *httptest.Server) int { return server.Listener.Addr().(*net.TCPAddr).Port }
	s.ca = acme.Start(t, port(s.plain), port(s.secure), "127.0.0.1", options...)
	s.options.ACME = &ACME{Directory: s.ca.Directory, Email: "admin@example.com", Roots: s.ca.Roots()}
	s.restart()
	return s
}

func (s *site) restart() *Store {
	if old := s.store.Load(); old != nil {
		old.Close()
	}
	s.told.Clear()
	store, err := Open(s.options)
	must(s.t, err)
	s.store.Store(store)
	s.t.Cleanup(store.Close)
	return store
}

// set makes a host its own owner.
func (s *site) set(h Host) { s.store.Load().Set(h.Name, []Host{h}) }

func (got State) differs(source Source, ready bool, complaint string) error {
	if got.Source != source || got.Ready != ready || (got.Err != nil) != (complaint != "") || !strings.Contains(fmt.Sprint(got.Err), complaint) {
		return fmt.Errorf("state is %+v, want source %d, ready %t and error %q", got, source, ready, complaint)
	}
	return nil
}

// is checks a host's State now.
func (s *site) is(name string, source Source, ready bool, complaint string) {
	s.t.Helper()
	must(s.t, s.store.Load().State(name).differs(source, ready, complaint))
}

// becomes waits until Changed has announced a State.
func (s *site) becomes(name string, source Source, ready bool, complaint string) {
	s.t.Helper()
	testenv.Eventually(s.t, func() error {
		value, _ := s.told.Load(name)
		state, _ := value.(State)
		return state.differs(source, ready, complaint)
	})
}

// handshake returns the certificate that is served for a name. Nil roots accept any.
func (s *site) handshake(name string, roots *x509.CertPool) (*x509.Certificate, error) {
	conn, err := tls.Dial("tcp", s.secure.Listener.Addr().String(),
		&tls.Config{ServerName: name, RootCAs: roots, InsecureSkipVerify: roots == nil})
	if err != nil {
		return nil, err
	}
	return conn.ConnectionState().PeerCertificates[0], conn.Close()
}

func (s *site) serves(name string, want *x509.Certificate) {
	s.t.Helper()
	if got, err := s.handshake(name, nil); !got.Equal(want) {
		s.t.Fatalf("%s does not get the expected certificate (handshake error: %v)", name, err)
	}
}

// issued waits for a certificate from the CA other than old.
func (s *site) issued(name string, old *x509.Certificate) (leaf *x509.Certificate) {
	s.t.Helper()
	testenv.Eventually(s.t, func() (err error) {
		if leaf, err = s.handshake(name, s.ca.Issuer()); err != nil || leaf.Equal(old) {
			return fmt.Errorf("no new certificate: handshake %w, state %+v", err, s.store.Load().State(name))
		}
		return nil
	})
	return leaf
}

func (s *site) orders(want int) {
	s.t.Helper()
	if got := s.ca.Orders(); got != want {
		s.t.Fatalf("the CA got %d orders, want %d", got, want)
	}
}

func selfSigned(t *testing.T, name string, from, until time.Duration) *tls.Certificate {
	cert, err := Parse(selfsigned.PEM(t, name, from, until))
	must(t, err)
	return cert
}
