package delivery

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"syscall"
	"time"
)

// Dialer is for every address that a trigger names. It keeps users from the machine's cloud credentials.
var Dialer = &net.Dialer{Timeout: 10 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
	host, _, _ := net.SplitHostPort(address)
	return permitted(host)
}}

var awsMetadata6 = netip.MustParseAddr("fd00:ec2::254")

func permitted(host string) error {
	if to, err := netip.ParseAddr(host); err == nil && (to.Unmap().IsLinkLocalUnicast() || to.WithZone("") == awsMetadata6) {
		return errors.New("a trigger may not reach a link-local or metadata address")
	}
	return nil
}

// Proxy goes with Dialer, which would see only the proxy's address.
func Proxy(request *http.Request) (*url.URL, error) {
	if err := permitted(request.URL.Hostname()); err != nil {
		return nil, err
	}
	return http.ProxyFromEnvironment(request)
}

// maxAuthorities bounds the transports that are kept.
const maxAuthorities = 64

// outside reaches the targets that are not the gateway's.
type outside struct {
	mu         sync.Mutex
	transports map[string]*http.Transport // by the certificates that they trust
}

func newOutside() *outside { return &outside{transports: map[string]*http.Transport{}} }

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
		Proxy: Proxy, DialContext: Dialer.DialContext, TLSHandshakeTimeout: 10 * time.Second,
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
