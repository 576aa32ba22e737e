//go:build linux

package network

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

const forwardingSwitch = "/proc/sys/net/ipv4/ip_forward"

// A firewall is the host's rules for the instances of one server.
type firewall struct {
	table  string
	links  string // the prefix of their names
	public []netip.AddrPort
}

// ensure adds whatever is missing. Docker may start later than Rouse, and a reload of nftables
// flushes every table.
func (f firewall) ensure() error {
	if err := f.ensureTable(); err != nil {
		return err
	}
	// Forwarding stays on after a stop, as other programs may have come to rely on it.
	if on, _ := os.ReadFile(forwardingSwitch); !bytes.HasPrefix(on, []byte("1")) {
		if err := os.WriteFile(forwardingSwitch, []byte("1"), 0); err != nil {
			return err
		}
	}
	chain := forwardChain()
	if len(chain) == 0 || slices.Equal(chain, []string{"-P FORWARD ACCEPT"}) {
		return nil
	}
	for _, rule := range f.passes() {
		if !slices.Contains(chain, "-A "+rule) {
			if err := iptables("-I " + rule); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f firewall) remove() error {
	var errs []error
	for _, line := range forwardChain() {
		if rule, ok := strings.CutPrefix(line, "-A "); ok && slices.Contains(f.passes(), rule) {
			errs = append(errs, iptables("-D "+rule))
		}
	}
	conn := new(nftables.Conn)
	conn.DelTable(conn.AddTable(f.ownTable())) // adding first makes it no error if it is absent
	return errors.Join(append(errs, conn.Flush())...)
}

func (f firewall) ownTable() *nftables.Table {
	return &nftables.Table{Family: nftables.TableFamilyINet, Name: f.table}
}

func (f firewall) ensureTable() error {
	conn := new(nftables.Conn)
	if _, err := conn.ListTableOfFamily(f.table, nftables.TableFamilyINet); !errors.Is(err, unix.ENOENT) {
		return err
	}
	table := conn.AddTable(f.ownTable())
	from, to := meta(expr.MetaKeyIIFNAME, []byte(f.links)...), meta(expr.MetaKeyOIFNAME, []byte(f.links)...)

	input := addChain(conn, table, "input", nftables.ChainHookInput)
	for _, public := range f.public {
		// At another address, its port may be another program's.
		switch at, calling := public.Addr(), port(unix.IPPROTO_TCP, destinationPort, public.Port()); {
		case at.IsUnspecified():
			input(from, calling, accept)
		case at.Is4() && !at.IsLoopback():
			input(from, address(destinationAddress, at.AsSlice()...), calling, accept)
		}
	}
	input(from, reject)

	forward := addChain(conn, table, "forward", nftables.ChainHookForward)
	forward(from, address(destinationAddress, 169, 254), reject) // a cloud gives out the host's keys there
	for _, chain := range []func(...clause){forward, addChain(conn, table, "output", nftables.ChainHookOutput)} {
		chain(to, answering, accept)
		chain(to, reject)
	}
	addChain(conn, table, "postrouting", nftables.ChainHookPostrouting)(from, masquerade)
	return conn.Flush()
}

// passes let instances' traffic through the FORWARD chain, where Docker and ufw drop by default. A
// packet must pass every table, so no rule in Rouse's own can do that. They are spelled as
// iptables lists them.
func (f firewall) passes() []string {
	return []string{
		"FORWARD -i " + f.links + "+ -j ACCEPT",
		"FORWARD -o " + f.links + "+ -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT",
	}
}

// forwardChain is empty on a machine without iptables, which then has neither Docker's rules nor ufw's.
func forwardChain() []string {
	listed, err := exec.Command("iptables", "-w", "5", "-S", "FORWARD").Output()
	if err != nil {
		return nil
	}
	return strings.Split(strings.TrimSpace(string(listed)), "\n")
}

func iptables(command string) error {
	if output, err := exec.Command("iptables", strings.Fields("-w 5 "+command)...).CombinedOutput(); err != nil {
		return fmt.Errorf("iptables %s: %w: %s", command, err, bytes.TrimSpace(output))
	}
	return nil
}
