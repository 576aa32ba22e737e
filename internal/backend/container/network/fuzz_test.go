//go:build linux

package network

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/miekg/dns"
)

// A question for a name of the cluster is never passed on, and the answer can be sent and has an address only for a known name.
func FuzzQuestion(f *testing.F) {
	for _, name := range []string{"CART.shop.svc.cluster.local.", `a\.b.cluster.local.`, "example.com.", HostName + "."} {
		seed, _ := new(dns.Msg).SetQuestion(name, dns.TypeA).Pack()
		f.Add(seed)
	}
	r := &resolver{host: &Host{reserved: netip.MustParseAddr("10.0.0.2"), machine: netip.MustParseAddr("10.0.0.3")}, internal: oneService{}}
	f.Fuzz(func(t *testing.T, packet []byte) {
		var query dns.Msg
		if query.Unpack(packet) != nil || len(query.Question) == 0 {
			return
		}
		name, reply := strings.ToLower(query.Question[0].Name), r.answer(&query)
		if labels := dns.SplitDomainName(name); reply == nil {
			if len(labels) >= 2 && strings.Join(labels[len(labels)-2:], ".") == ClusterDomain {
				t.Errorf("%s is passed on", name)
			}
			return
		}
		if _, err := reply.Pack(); err != nil || reply.Id != query.Id || len(reply.Answer) > 0 && name != HostName+"." && name != "cart.shop.svc.cluster.local." {
			t.Errorf("got %v, with error %v", reply, err)
		}
	})
}
