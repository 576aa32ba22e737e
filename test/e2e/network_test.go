//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// serveCaller answers each request with the address that it came from.
func (u *user) serveCaller(listener net.Listener, err error) {
	u.t.Helper()
	u.must(err)
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, _, _ := net.SplitHostPort(r.RemoteAddr)
		_, _ = io.WriteString(w, caller)
	})}
	go func() { _ = server.Serve(listener) }()
	u.t.Cleanup(func() { _ = server.Close() })
}

// makeWorld makes a second machine at 203.0.113.2, which knows no route to the instances.
func (u *user) makeWorld() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := netns.Get()
	u.must(err)
	defer func() { u.must(errors.Join(netns.Set(home), home.Close())) }()
	world, err := netns.New()
	u.must(err)
	u.t.Cleanup(func() { _ = world.Close() })

	raise := func(name, address string) {
		link, err := netlink.LinkByName(name)
		u.must(err)
		parsed, err := netlink.ParseAddr(address)
		u.must(errors.Join(err, netlink.AddrAdd(link, parsed), netlink.LinkSetUp(link)))
	}
	u.must(netlink.LinkAdd(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "inner", MTU: 1500}, PeerName: "world", PeerNamespace: netlink.NsFd(home)}))
	raise("inner", "203.0.113.2/24")
	u.serveCaller(net.Listen("tcp4", "203.0.113.2:80"))
	u.must(netns.Set(home))
	raise("world", "203.0.113.1/24")
	u.t.Cleanup(func() { _ = netlink.LinkDel(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "world"}}) })
}

// serveNames stands in for systemd's resolver, which listens on the host's loopback only.
func (u *user) serveNames(name, address string) {
	socket, err := net.ListenPacket("udp", "127.0.0.53:53")
	u.must(err)
	record, err := dns.NewRR(name + ". A " + address)
	u.must(err)
	server := &dns.Server{PacketConn: socket, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetReply(query)
		reply.RecursionAvailable = true
		if question := query.Question[0]; question.Name != name+"." {
			reply.Rcode = dns.RcodeNameError
		} else if question.Qtype == dns.TypeA {
			reply.Answer = []dns.RR{record}
		}
		_ = w.WriteMsg(reply)
	})}
	go func() { _ = server.ActivateAndServe() }()
	config := filepath.Join(u.t.TempDir(), "resolv.conf")
	u.must(os.WriteFile(config, []byte("nameserver 127.0.0.53\n"), 0o644))
	u.must(unix.Mount(config, "/etc/resolv.conf", "", unix.MS_BIND, ""))
	u.t.Cleanup(func() { u.must(errors.Join(unix.Unmount("/etc/resolv.conf", unix.MNT_DETACH), socket.Close())) })
}

// It changes the firewall that all tests share, so it runs alone.
func TestOutboundTrafficBesideADroppingFirewall(t *testing.T) {
	u := ownServer(t)
	u.makeWorld()
	u.serveNames("shop.example", "203.0.113.2")
	u.apply(ksvc("caller", plain))
	equal(t, "the source that the world sees", u.get("caller", "/fetch?url=http://shop.example/"), "203.0.113.1")

	// Docker and ufw both drop what is forwarded, and ufw also what comes in. Here they start after Rouse.
	u.iptables("-A", "INPUT", "!", "-i", "lo", "-j", "DROP")
	u.iptables("-P", "FORWARD", "DROP")
	defer u.iptables("-P", "FORWARD", "ACCEPT")
	defer u.iptables("-F", "INPUT")
	u.until("Rouse has added its rules", func() bool { return strings.Count(u.iptables("-S", "FORWARD"), "rouse") >= 2 })
	equal(t, "the source beside the firewall", u.get("caller", "/fetch?url=http://shop.example/"), "203.0.113.1")

	u.serveCaller(net.Listen("tcp", "127.0.0.1:"+hostPort))
	u.serveCaller(net.Listen("tcp", ":5433"))
	equal(t, "a listed port of the host", u.get("caller", "/fetch?url=http://host.rouse.internal:"+hostPort), "127.0.0.1")
	u.iptables("-F", "INPUT")
	for _, host := range []string{"host.rouse.internal", "203.0.113.1"} {
		_, body := u.ask(u.url("caller", fmt.Sprintf("/fetch?url=http://%s:5433", host)))
		contains(t, body, "connection refused")
	}

	u.must(u.stop())
	if left := u.traces(u.id()); len(left) > 0 {
		t.Errorf("the stop left %v", left)
	}
}
