package delivery

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"sync"
	"time"

	"rouse.dev/rouse/internal/egress"
)

// maxAuthorities bounds the transports that are kept.
const maxAuthorities = 64

// outside reaches the targets that are not the gateway's.
type outside struct {
	dialer     *net.Dialer
	mu         sync.Mutex
	transports map[string]*http.Transport // by the certificates that they trust
}

func newOutside(dialer *net.Dialer) *outside {
	return &outside{dialer: cmp.Or(dialer, egress.Dialer), transports: map[string]*http.Transport{}}
}

func (o *outside) transport(authorities string) *http.Transport {
	o.mu.Lock()
	defer o.mu.Unlock()
	if found := o.transports[authorities]; found != nil {
		return found
	}
	if len(o.transports) == maxAuthorities {
		clear(o.transports) // their connections time out
	}
	transport := &http.Transport{
		Proxy: egress.Proxy, DialContext: o.dialer.DialContext, TLSHandshakeTimeout: 10 * time.Second,
		DisableCompression: true, MaxIdleConns: MaxConcurrency, MaxIdleConnsPerHost: MaxConcurrency, IdleConnTimeout: 30 * time.Second,
	}
	if authorities != "" {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(authorities))
	}
	o.transports[authorities] = transport
	return transport
}

func (o *outside) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, transport := range o.transports {
		transport.CloseIdleConnections()
	}
}
