package certs

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"rouse.dev/rouse/internal/testenv"
	"rouse.dev/rouse/internal/testenv/acme"
)

func TestHTTPChallengeAloneIsEnough(t *testing.T) {
	s := newSiteWithCA(t)
	s.blockTLS.Store(true)
	s.set(Host{Name: app, Issue: true})
	s.becomes(app, Issued, true, "")
	s.blockTLS.Store(false)
	s.issued(app, nil)
}

func TestTLSChallengeAloneIsEnough(t *testing.T) {
	s := newSiteWithCA(t)
	s.blockHTTP.Store(true)
	s.set(Host{Name: app, Issue: true})
	s.becomes(app, Issued, true, "")
	s.issued(app, nil)
}

func TestRestartNeedsNeitherOrderNorCA(t *testing.T) {
	s := newSiteWithCA(t)
	long := strings.Repeat(strings.Repeat("a", 60)+".", 4) + "a.example"
	hosts := []Host{{Name: app, Issue: true}, {Name: long, Issue: true}}
	s.store.Load().Set("owner", hosts)
	first, second := s.issued(app, nil), s.issued(long, nil)

	s.restart().Set("owner", hosts)
	s.set(Host{Name: "later.example.com", Issue: true})
	s.issued("later.example.com", nil)
	s.orders(3)

	s.ca.Stop()
	s.restart().Set("owner", hosts)
	s.is(app, Issued, true, "")
	s.serves(app, first)
	s.serves(long, second)

	must(t, filepath.Walk(s.options.Dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))

	s.options.ACME.Directory += "/other"
	s.restart().Set("owner", hosts)
	s.serves(app, nil)
}

func TestRenewalComesAheadOfExpiryAndEndsWithWithdrawal(t *testing.T) {
	s := newSiteWithCA(t, acme.Validity(19*time.Second))
	const gone = "gone.example.com"
	s.set(Host{Name: gone, Issue: true})
	s.issued(gone, nil)
	s.store.Load().Set(gone, nil)
	s.serves(gone, nil)

	s.set(Host{Name: app, Issue: true})
	first := s.issued(app, nil)
	if second := s.issued(app, first); !second.NotBefore.Before(first.NotAfter) {
		t.Errorf("renewed at %v, but expired at %v", second.NotBefore, first.NotAfter)
	}
	s.orders(3)
}

func TestRenewalThatFellDueWhileStopped(t *testing.T) {
	s := newSiteWithCA(t)
	old := selfSigned(t, app, -80*time.Hour, 10*time.Hour)
	must(t, s.store.Load().ca.folder.save(app, old))
	s.restart()
	s.set(Host{Name: app, Issue: true})
	s.is(app, Issued, true, "")
	s.issued(app, old.Leaf)
}

func TestFailedRenewalKeepsTheOldCertificate(t *testing.T) {
	s := newSiteWithCA(t)
	old := selfSigned(t, app, -80*time.Hour, 10*time.Hour)
	must(t, s.store.Load().ca.folder.save(app, old))
	s.ca.Stop()
	s.set(Host{Name: app, Issue: true})
	s.becomes(app, Issued, true, "cannot renew the certificate for "+app)
	s.serves(app, old.Leaf)
}

func TestFailedOrderIsExplainedAndWaits(t *testing.T) {
	s := newSiteWithCA(t)
	s.blockHTTP.Store(true)
	s.blockTLS.Store(true)
	s.set(Host{Name: app, Issue: true})
	s.becomes(app, Issued, false, "point the name's DNS records at this machine")
	t.Log(s.store.Load().State(app).Err)
	s.blockHTTP.Store(false)
	s.blockTLS.Store(false)

	// Neither setting it again nor a handshake cuts the wait short.
	s.set(Host{Name: app, Issue: true})
	s.serves(app, nil)
	s.set(Host{Name: "later.example.com", Issue: true})
	s.issued("later.example.com", nil)
	s.orders(3)
}

func TestFailedOrderIsTriedAgain(t *testing.T) {
	s := newSiteWithCA(t)
	s.blockHTTP.Store(true)
	s.blockTLS.Store(true)
	s.store.Load().backoff = func(failure, int) time.Duration { return 100 * time.Millisecond }
	s.set(Host{Name: app, Issue: true})
	s.becomes(app, Issued, false, "cannot get a certificate")
	s.blockHTTP.Store(false)
	s.becomes(app, Issued, true, "")
}

func TestWithdrawalStopsAnOrder(t *testing.T) {
	s := newSiteWithCA(t)
	s.blockTLS.Store(true)
	asked, release := make(chan string, 16), make(chan struct{})
	defer close(release)
	hold := func(r *http.Request) {
		asked <- r.URL.Path
		<-release
	}
	s.before.Store(&hold)
	s.set(Host{Name: app, Issue: true})
	testenv.Eventually(t, func() error {
		if len(asked) == 0 {
			return errors.New("the CA has not come")
		}
		return nil
	})
	path := <-asked

	handler := s.store.Load().Challenges(http.NotFoundHandler())
	answers := func(url string) bool {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, url, nil))
		return w.Code == http.StatusOK
	}
	if !answers("http://" + app + path) {
		t.Fatal("the challenge is not answered")
	}
	for _, url := range []string{app + "/", app + challengePath, app + challengePath + "other", "other.example.com" + path} {
		if answers("http://" + url) {
			t.Errorf("%s did not reach the application", url)
		}
	}

	s.store.Load().Set(app, nil)
	withdrawn := time.Now()
	testenv.Eventually(t, func() error {
		if answers("http://"+app+path) || len(s.store.Load().turns) > 0 {
			return errors.New("the order goes on")
		}
		return nil
	})
	if took := time.Since(withdrawn); took > 10*time.Second {
		t.Errorf("the order ended after %v, when the CA gave up", took)
	}
	s.is(app, None, false, "")
}

func TestOnlyHostsThatNeedAndMayHaveAnOrderGetOne(t *testing.T) {
	s := newSiteWithCA(t)
	store := s.store.Load()
	for _, name := range []string{"localhost", "a.localhost", "a.b.svc.cluster.local", "a.internal", "a.home.arpa", "127.0.0.1", "*.example.org", "../a.example.org", ""} {
		s.set(Host{Name: name, Issue: true})
		s.is(name, None, false, "")
	}
	shared := []*tls.Certificate{selfSigned(t, "*.example.com", 0, time.Hour)}
	store.SetShared(shared)
	s.set(Host{Name: app, Issue: true})
	s.set(Host{Name: "own.example.org", Issue: true, Own: selfSigned(t, "own.example.org", 0, time.Hour)})
	s.set(Host{Name: "barred.example.org"})
	s.set(Host{Name: "two.deep.example.com", Issue: true})
	s.issued("two.deep.example.com", nil)
	s.orders(1)

	store.SetShared([]*tls.Certificate{selfSigned(t, "*.example.com", 0, 2*time.Second)})
	issued := s.issued(app, nil)
	store.SetShared(shared)
	s.serves(app, shared[0].Leaf)
	store.SetShared(nil)
	s.serves(app, issued)
}

func TestDamagedFileIsReplacedAndAnOldOneRemoved(t *testing.T) {
	s := newSiteWithCA(t)
	const gone = "gone.example.com"
	folder := s.store.Load().ca.folder
	must(t, os.WriteFile(folder.file(app), []byte("damaged"), 0o600))
	must(t, folder.save(gone, selfSigned(t, gone, -3*keepExpired, -2*keepExpired)))
	s.restart()
	if _, err := os.Stat(folder.file(gone)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the old file remains: %v", err)
	}
	s.set(Host{Name: app, Issue: true})
	s.issued(app, nil)
}

func TestCertificateThatCannotBeStoredIsServed(t *testing.T) {
	s := newSiteWithCA(t)
	must(t, os.RemoveAll(s.options.Dir))
	s.set(Host{Name: app, Issue: true})
	s.becomes(app, Issued, true, "cannot be stored")
}

func TestOrdersInFlightAreBounded(t *testing.T) {
	s := newSiteWithCA(t)
	s.blockTLS.Store(true)
	var mu sync.Mutex
	most := 0
	count := func(*http.Request) {
		c := s.store.Load().challenges
		mu.Lock()
		defer mu.Unlock()
		c.mu.RLock()
		defer c.mu.RUnlock()
		most = max(most, len(c.byHost))
	}
	s.before.Store(&count)
	for i := range 3 * maxOrders {
		s.set(Host{Name: fmt.Sprint(i, ".example.com"), Issue: true})
	}
	for i := range 3 * maxOrders {
		s.becomes(fmt.Sprint(i, ".example.com"), Issued, true, "")
	}
	mu.Lock()
	defer mu.Unlock()
	if most > maxOrders {
		t.Errorf("%d challenges were open at once", most)
	}
}
