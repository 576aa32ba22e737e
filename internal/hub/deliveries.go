package hub

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/link"
)

// A gateway that takes no connection within dialPatience is passed over for shunned, unless it is the last.
const dialPatience, shunned = 2 * time.Second, 5 * time.Second

// Deliveries takes the engine's calls to the gateways that are ready, in turn. One that is leaving gets
// no more, and finishes those that it has.
type Deliveries struct {
	hub       *Hub
	port      string
	transport *http.Transport

	mu   sync.Mutex
	turn int
	down map[string]time.Time // until when; expired entries go at each new one
}

// Deliveries returns a transport to that port of the gateways.
func (h *Hub) Deliveries(identity *tls.Config, port int) *Deliveries {
	d := &Deliveries{hub: h, port: strconv.Itoa(port), down: map[string]time.Time{}}
	dialer := &tls.Dialer{NetDialer: &net.Dialer{Timeout: dialPatience}, Config: identity.Clone()}
	dialer.Config.NextProtos = []string{"h2"}
	protocols := new(http.Protocols)
	protocols.SetHTTP2(true)
	d.transport = &http.Transport{
		Protocols: protocols, HTTP2: link.DeliveryStreams(), DisableCompression: true, IdleConnTimeout: time.Minute,
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				d.shun(address)
				return nil, delivery.Unseen(err)
			}
			return conn, nil
		},
	}
	return d
}

// RoundTrip sends a request to a gateway, whatever its URL.
func (d *Deliveries) RoundTrip(request *http.Request) (*http.Response, error) {
	address := d.next()
	if address == "" {
		return nil, delivery.Unseen(errors.New("no gateway is ready"))
	}
	request = request.Clone(request.Context())
	if request.Host == "" {
		request.Host = request.URL.Host
	}
	if _, named := request.Header["User-Agent"]; !named {
		request.Header.Set("User-Agent", "") // or net/http would add its own
	}
	request.URL = gateway.TargetOf(*request.URL)
	request.URL.Scheme, request.URL.Host = "https", address
	return d.transport.RoundTrip(request)
}

// Close ends the connections, once no call is under way.
func (d *Deliveries) Close() { d.transport.CloseIdleConnections() }

func (d *Deliveries) next() (address string) {
	gateways := d.hub.Gateways()
	d.mu.Lock()
	defer d.mu.Unlock()
	for range gateways {
		d.turn = (d.turn + 1) % len(gateways)
		if address = net.JoinHostPort(gateways[d.turn], d.port); time.Now().After(d.down[address]) {
			return address
		}
	}
	if d.turn++; address != "" { // so that all are tried
		address = net.JoinHostPort(gateways[d.turn%len(gateways)], d.port)
	}
	return address
}

func (d *Deliveries) shun(address string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.DeleteFunc(d.down, func(_ string, until time.Time) bool { return time.Now().After(until) })
	d.down[address] = time.Now().Add(shunned)
}
