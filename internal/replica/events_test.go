package replica_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/link"
	"rouse.dev/rouse/internal/pool"
)

// deliver makes a call as the engine does.
func (r *rig) deliver(via http.RoundTripper, name, path string, body []byte) (*http.Response, error) {
	route := gateway.InternalHost(name, "default")
	request, err := http.NewRequest(http.MethodPost, "http://"+route+path, bytes.NewReader(body))
	r.must(err)
	gateway.AddressDelivery(request.Header, route, 0)
	response, err := via.RoundTrip(request)
	if err == nil {
		_, err = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
	}
	return response, err
}

func TestDeliveriesOutlastTheirGatewayAndDoNotBlockEachOther(t *testing.T) {
	t.Parallel()
	program := newHolder()
	r := newRig(t, pool.Config{Limit: 1, Scale: scaling(1, 1)}, program.handler)
	via := r.hub.Deliveries(r.identity, r.deliveryPort)
	defer via.Close()
	succeed := func(path string, size int) {
		if response, err := r.deliver(via, "shop", path, make([]byte, size)); err != nil || response.StatusCode != http.StatusOK {
			t.Errorf("%s: got %v with error %v", path, response, err)
		}
	}
	r.list(r.gateways[0])
	var calls sync.WaitGroup
	defer calls.Wait()
	defer program.release()
	for range 6 {
		calls.Go(func() { succeed("/hold", 1<<20) })
	}
	r.await("all to wait for the one slot", func() bool { return r.pool.Demand().Concurrency > 5.5 })
	if response, err := r.deliver(via, "missing", "/", make([]byte, 1<<20)); err != nil || !gateway.Unseen(response.Header) {
		t.Errorf("a missing target: got %v with error %v", response, err)
	}

	r.list(r.gateways[1])
	calls.Go(r.gateways[0].stop)
	r.await("the gateway to close its ports", func() bool {
		_, err := r.client.Head("http://" + r.gateways[0].http)
		return err != nil
	})
	program.release()
	succeed("/", 0)
}

func TestADeliveryThatReachesNoGatewayIsUnseen(t *testing.T) {
	t.Parallel()
	r := newRig(t, pool.Config{Scale: scaling(1, 1)}, echo)
	unseen := func(via http.RoundTripper, cause string) {
		t.Helper()
		if _, err := r.deliver(via, "shop", "/", nil); err == nil || !strings.HasPrefix(err.Error(), "waiting for the target") || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want a wait for %q", err, cause)
		}
	}
	other, err := link.TLS([]byte("another secret"))
	r.must(err)
	unseen(r.hub.Deliveries(other, r.deliveryPort), "certificate")

	via := r.hub.Deliveries(r.identity, r.deliveryPort)
	defer via.Close()
	r.list()
	unseen(via, "no gateway")
	r.gateways[0].stop()
	r.list(r.gateways[0])
	unseen(via, "refused")
	r.list(r.gateways...)
	for range 4 {
		_, err := r.deliver(via, "shop", "/", nil)
		r.must(err)
	}
}

func TestADeliveryKeepsItsPathAsItWasWritten(t *testing.T) {
	t.Parallel()
	targets := make(chan string, 1)
	r := newRig(t, pool.Config{Scale: scaling(1, 1)}, http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) { targets <- req.RequestURI }))
	via := r.hub.Deliveries(r.identity, r.deliveryPort)
	defer via.Close()
	const target = "/a%2Fb|c?d=%2F"
	_, err := r.deliver(via, "shop", target, nil)
	if r.must(err); <-targets != target {
		t.Error("the path has changed")
	}
}
