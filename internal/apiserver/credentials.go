package apiserver

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path/filepath"

	"k8s.io/apiserver/pkg/authentication/request/x509"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"rouse.dev/rouse/internal/apiserver/pki"
	"rouse.dev/rouse/internal/datadir"
)

// credentials are the certificates of one run of the server.
type credentials struct {
	address                    netip.AddrPort // what clients on this machine dial
	ca                         []byte
	serving, admin, controller pki.Pair
}

func newCredentials(dir string, listening net.Addr) (*credentials, error) {
	address, err := netip.ParseAddrPort(listening.String())
	if err != nil {
		return nil, fmt.Errorf("the listener has no TCP address: %w", err)
	}
	hosts := []string{"localhost", "127.0.0.1", "::1"}
	if address.Addr().IsUnspecified() {
		// Go's wildcard listeners take IPv4 as well, whichever way they were spelled.
		address = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), address.Port())
		own, err := net.InterfaceAddrs()
		if err != nil {
			return nil, err
		}
		for _, a := range own {
			if network, ok := a.(*net.IPNet); ok {
				hosts = append(hosts, network.IP.String())
			}
		}
	} else {
		hosts = append(hosts, address.Addr().WithZone("").String())
	}

	authority, err := pki.Open(filepath.Join(dir, "pki"))
	if err != nil {
		return nil, err
	}
	c := &credentials{address: address, ca: authority.Cert()}
	if c.serving, err = authority.Server(hosts...); err != nil {
		return nil, err
	}
	if c.admin, err = authority.Client("admin", user.SystemPrivilegedGroup); err != nil {
		return nil, err
	}
	c.controller, err = authority.Client(ControllerUser, user.SystemPrivilegedGroup)
	return c, err
}

// secure makes cfg serve TLS on listener, to holders of a certificate in system:masters alone.
func (c *credentials) secure(cfg *genericapiserver.Config, listener net.Listener) error {
	serving, err := dynamiccertificates.NewStaticCertKeyContent("serving", c.serving.Cert, c.serving.Key)
	if err != nil {
		return err
	}
	clients, err := dynamiccertificates.NewStaticCAContent("clients", c.ca)
	if err != nil {
		return err
	}
	cfg.SecureServing = &genericapiserver.SecureServingInfo{
		Listener: listener, Cert: serving, ClientCA: clients,

		HTTP2MaxStreamsPerConnection: 1000, MinTLSVersion: tls.VersionTLS12,
	}
	cfg.ExternalAddress = c.address.String()
	cfg.LoopbackClientConfig = c.controllerConfig()
	cfg.Authentication.Authenticator = x509.NewDynamic(clients.VerifyOptions, x509.CommonNameUserConversion)
	cfg.Authorization.Authorizer = authorizerfactory.NewPrivilegedGroups(user.SystemPrivilegedGroup)
	return nil
}

func (c *credentials) url() string { return "https://" + c.address.String() }

func (c *credentials) controllerConfig() *rest.Config {
	return &rest.Config{
		Host:               c.url(),
		TLSClientConfig:    rest.TLSClientConfig{CAData: c.ca, CertData: c.controller.Cert, KeyData: c.controller.Key},
		QPS:                -1,
		DisableCompression: true,
		// The server is in this process, whatever HTTPS_PROXY says.
		Proxy: func(*http.Request) (*url.URL, error) { return nil, nil },
	}
}

func (c *credentials) writeKubeconfig(dir string) error {
	data, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"rouse": {Server: c.url(), CertificateAuthorityData: c.ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"admin": {ClientCertificateData: c.admin.Cert, ClientKeyData: c.admin.Key}},
		Contexts:       map[string]*clientcmdapi.Context{"rouse": {Cluster: "rouse", AuthInfo: "admin", Namespace: "default"}},
		CurrentContext: "rouse",
	})
	if err != nil {
		return err
	}
	return datadir.WriteFile(datadir.Kubeconfig(dir), data)
}
