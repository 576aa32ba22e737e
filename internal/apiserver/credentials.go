package apiserver

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"rouse.dev/rouse/internal/apiserver/pki"
	"rouse.dev/rouse/internal/datadir"
)

// The server's certificate and the administrator's last for certificateLife, and are replaced after renewal.
const certificateLife, renewal = 365 * 24 * time.Hour, 30 * 24 * time.Hour

// insideNames are what programs in a cluster call the API.
var insideNames = []string{"kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"}

// credentials are the certificates of one run of the server.
type credentials struct {
	dir        string
	address    netip.AddrPort // what clients on this machine dial
	public     string         // and those elsewhere, as HOST:PORT
	hosts      []string
	authority  *pki.Authority
	controller pki.Pair // never leaves the process, and so need not expire

	mu             sync.Mutex
	serving, admin pki.Pair
	issued         time.Time
	unpublished    bool // the kubeconfig has yet to get admin
}

func newCredentials(opts Options) (*credentials, error) {
	address, err := netip.ParseAddrPort(opts.Listener.Addr().String())
	if err != nil {
		return nil, fmt.Errorf("the listener has no TCP address: %w", err)
	}
	c := &credentials{dir: opts.Dir, address: address, hosts: slices.Concat(opts.Names, []string{"localhost", "127.0.0.1", "::1"})}
	if address.Addr().IsUnspecified() {
		// Go's wildcard listeners take IPv4 as well, whichever way they were spelled.
		c.address = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), address.Port())
		own, err := net.InterfaceAddrs()
		if err != nil {
			return nil, err
		}
		for _, a := range own {
			if network, ok := a.(*net.IPNet); ok {
				c.hosts = append(c.hosts, network.IP.String())
			}
		}
	} else {
		c.hosts = append(c.hosts, address.Addr().WithZone("").String())
	}
	if opts.Inside.IsValid() {
		c.hosts = slices.Concat(c.hosts, insideNames, []string{opts.Inside.String()})
	}
	if c.public = c.address.String(); len(opts.Names) > 0 {
		c.public = net.JoinHostPort(opts.Names[0], strconv.Itoa(int(address.Port())))
	}
	if c.authority, err = pki.Open(opts.keysDir()); err != nil {
		return nil, err
	}
	c.controller, err = c.authority.Client(c.authority.Expires(), ControllerUser, user.SystemPrivilegedGroup)
	return c, errors.Join(err, c.issueLocked())
}

func (c *credentials) issueLocked() error {
	now := time.Now().Round(0) // by the wall clock, which may be set years forward after a start
	serving, servingErr := c.authority.Server(now.Add(certificateLife), c.hosts...)
	admin, err := c.authority.Client(now.Add(certificateLife), "admin", user.SystemPrivilegedGroup)
	if err = errors.Join(servingErr, err); err == nil {
		c.serving, c.admin, c.issued = serving, admin, now
	}
	return err
}

// CurrentCertKeyContent is called once a minute, and so also renews what is due.
func (c *credentials) CurrentCertKeyContent() (cert, key []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.issued) >= renewal && c.issueLocked() == nil {
		c.unpublished = true
	}
	if c.unpublished {
		c.unpublished = c.writeKubeconfigLocked() != nil
	}
	return c.serving.Cert, c.serving.Key
}

func (*credentials) Name() string                             { return "serving" }
func (*credentials) AddListener(dynamiccertificates.Listener) {}

// secure makes cfg serve TLS on listener, and ask clients for a certificate.
func (c *credentials) secure(cfg *genericapiserver.Config, listener net.Listener) error {
	clients, err := dynamiccertificates.NewStaticCAContent("clients", c.authority.Cert())
	cfg.SecureServing = &genericapiserver.SecureServingInfo{
		Listener: listener, Cert: c, ClientCA: clients,

		HTTP2MaxStreamsPerConnection: 1000, MinTLSVersion: tls.VersionTLS12,
	}
	cfg.ExternalAddress = c.public
	cfg.LoopbackClientConfig = c.controllerConfig()
	return err
}

func (c *credentials) url() string { return "https://" + c.address.String() }

func (c *credentials) controllerConfig() *rest.Config {
	return &rest.Config{
		Host:               c.url(),
		TLSClientConfig:    rest.TLSClientConfig{CAData: c.authority.Cert(), CertData: c.controller.Cert, KeyData: c.controller.Key},
		QPS:                -1,
		DisableCompression: true,
		// The server is in this process, whatever HTTPS_PROXY says.
		Proxy: func(*http.Request) (*url.URL, error) { return nil, nil },
	}
}

// publish writes the administrator's kubeconfig. If that fails, as on a full disk, one of an earlier start serves meanwhile.
func (c *credentials) publish() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.writeKubeconfigLocked()
	if _, absent := os.Stat(datadir.Kubeconfig(c.dir)); err == nil || absent != nil {
		return err
	}
	slog.Warn("cannot renew the kubeconfig yet", "error", err)
	c.unpublished = true
	return nil
}

func (c *credentials) writeKubeconfigLocked() error {
	data, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"rouse": {Server: c.url(), CertificateAuthorityData: c.authority.Cert()}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"admin": {ClientCertificateData: c.admin.Cert, ClientKeyData: c.admin.Key}},
		Contexts:       map[string]*clientcmdapi.Context{"rouse": {Cluster: "rouse", AuthInfo: "admin", Namespace: "default"}},
		CurrentContext: "rouse",
	})
	if err != nil {
		return err
	}
	return datadir.WriteFile(datadir.Kubeconfig(c.dir), data)
}
