// Package link is what a cluster's controller and gateways say to each other. Each gateway holds one
// WebSocket to the leader, which sends Updates and gets Answers, both as JSON. Gateways so need no
// access to the API server, and go on with what they last heard while it or the controller is away.
//
// During an upgrade two releases talk to each other: add fields, and change none.
package link

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/netip"
	"time"

	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/measure"
	"rouse.dev/rouse/internal/pool"
)

// The ports of a gateway's Pod. LinkPort is also the controller's.
const (
	HTTPPort, HTTPSPort = 8080, 8443
	LocalPort           = 8081
	LinkPort            = 9444
	DeliveryPort        = 9445
	AdminPort           = 9080
)

const (
	// Path is where a gateway connects. The parameter "gateway" is its address.
	Path = "/link"
	// Heartbeat is the longest that either side stays silent, and Silence the longest that it is waited for.
	Heartbeat, Silence = 2 * time.Second, 8 * time.Second
	// MaxMessage bounds a message, in bytes.
	MaxMessage = 1 << 30
)

// DeliveryStreams is for both ends of a connection to DeliveryPort. Its pings notice a lost node.
func DeliveryStreams() *http.HTTP2Config {
	return &http.HTTP2Config{SendPingTimeout: Heartbeat, PingTimeout: Silence - Heartbeat, MaxConcurrentStreams: pool.MaxQueue}
}

// An Update is a change in what gateways must know. A nil value in a map removes its key.
type Update struct {
	Number uint64
	// Whole says that what the update does not name is gone.
	Whole     bool               `json:",omitempty"`
	Revisions []Revision         `json:",omitempty"`
	Owners    map[string]*Owner  `json:",omitempty"`
	Callers   map[string]*Caller `json:",omitempty"` // by address
	Cluster   *Cluster           `json:",omitempty"`
}

// A Revision has no roster once it is gone.
type Revision struct {
	Key    pool.Key
	Roster *pool.Roster
}

// An Owner is the hosts of a Route or a DomainMapping.
type Owner struct {
	Hosts []gateway.Host
	// Secure names the hosts that may have a certificate. Own is theirs, if the owner brings one.
	Secure []string     `json:",omitempty"`
	Own    *Certificate `json:",omitempty"`
}

// A Caller is a Pod.
type Caller struct {
	Namespace string
	Account   string `json:",omitempty"`
	// Proxy says that its forwarded headers are believed.
	Proxy bool `json:",omitempty"`
}

// Cluster is what is small enough to be sent whole.
type Cluster struct {
	// Gateways are the addresses of those that are ready and not stopping, in order.
	Gateways []string
	// Listed are those that an EndpointSlice still has.
	Listed  []string
	Shared  []*Certificate
	Proxies []netip.Prefix
	// Challenges holds the answers to cert-manager's HTTP-01 challenges, by host and token, joined by a slash.
	Challenges map[string]string
	Storage    Storage
	Exports    measure.Exports
}

// StorageSecret names the Secret with the credentials for an operator's NATS cluster.
const StorageSecret = "rouse-nats"

// Storage says where events are kept.
type Storage struct {
	URL string
	// Key is that of Rouse's own servers. For an operator's, Secret has the data of StorageSecret.
	Key    []byte            `json:",omitempty"`
	Secret map[string][]byte `json:",omitempty"`
}

// An Answer is a gateway's.
type Answer struct {
	// Holds is the number of the last update that it has applied.
	Holds   uint64
	Reports []pool.Report `json:",omitempty"`
}

// A Certificate is a chain and its key, in DER.
type Certificate struct {
	Chain [][]byte
	Key   []byte
}

// Encode returns nil for nil, and for a key that cannot be written.
func Encode(cert *tls.Certificate) *Certificate {
	if cert == nil {
		return nil
	}
	key, err := x509.MarshalPKCS8PrivateKey(cert.PrivateKey)
	if err != nil {
		return nil
	}
	return &Certificate{cert.Certificate, key}
}

// Decode undoes Encode.
func (c *Certificate) Decode() *tls.Certificate {
	if c == nil {
		return nil
	}
	key, err := x509.ParsePKCS8PrivateKey(c.Key)
	if err != nil {
		return nil
	}
	return &tls.Certificate{Certificate: c.Chain, PrivateKey: key}
}
