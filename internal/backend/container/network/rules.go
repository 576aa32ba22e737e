//go:build linux

package network

import (
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/binaryutil"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// A clause is part of an nftables rule: a match or an action.
type clause = []expr.Any

// Offsets in the IPv4 header and in the TCP and UDP headers.
const (
	sourceAddress, destinationAddress = 12, 16
	sourcePort, destinationPort       = 0, 2
	tcpChecksum, udpChecksum          = 16, 6
	ipChecksum                        = 10
)

var (
	accept     = clause{&expr.Verdict{Kind: expr.VerdictAccept}}
	reject     = clause{&expr.Reject{Type: unix.NFT_REJECT_ICMPX_UNREACH, Code: unix.NFT_REJECT_ICMPX_PORT_UNREACH}}
	masquerade = clause{&expr.Masq{}}
	// answering matches the packets of a connection that has been let through.
	answering = clause{
		&expr.Ct{Register: 1, Key: expr.CtKeySTATE},
		&expr.Bitwise{
			SourceRegister: 1, DestRegister: 1, Len: 4, Xor: make([]byte, 4),
			Mask: binaryutil.NativeEndian.PutUint32(expr.CtStateBitESTABLISHED | expr.CtStateBitRELATED),
		},
		&expr.Cmp{Op: expr.CmpOpNeq, Register: 1, Data: make([]byte, 4)},
	}
)

// meta matches the start of a packet's property, so a name without its final zero is a prefix.
func meta(key expr.MetaKey, value ...byte) clause {
	return clause{&expr.Meta{Key: key, Register: 1}, &expr.Cmp{Register: 1, Data: value}}
}

func field(base expr.PayloadBase, offset uint32, value []byte) clause {
	return clause{
		&expr.Payload{DestRegister: 1, Base: base, Offset: offset, Len: uint32(len(value))},
		&expr.Cmp{Register: 1, Data: value},
	}
}

// address matches an IPv4 address that begins with the octets.
func address(offset uint32, octets ...byte) clause {
	return append(meta(expr.MetaKeyNFPROTO, unix.NFPROTO_IPV4), field(expr.PayloadBaseNetworkHeader, offset, octets)...)
}

func port(protocol byte, offset uint32, number uint16) clause {
	return append(meta(expr.MetaKeyL4PROTO, protocol), field(expr.PayloadBaseTransportHeader, offset, binaryutil.BigEndian.PutUint16(number))...)
}

// value and load take up the bytes that the next store writes.
func value(data ...byte) clause { return clause{&expr.Immediate{Register: 1, Data: data}} }

func load(base expr.PayloadBase, offset, length uint32) clause {
	return clause{&expr.Payload{DestRegister: 1, Base: base, Offset: offset, Len: length}}
}

func storePort(protocol byte, offset uint32) clause {
	write := &expr.Payload{
		OperationType: expr.PayloadWrite, SourceRegister: 1, Base: expr.PayloadBaseTransportHeader,
		Offset: offset, Len: 2, CsumType: expr.CsumTypeInet, CsumOffset: tcpChecksum,
	}
	if protocol == unix.IPPROTO_UDP {
		write.CsumOffset = udpChecksum
	}
	return clause{write}
}

func storeAddress(offset uint32) clause {
	return clause{&expr.Payload{
		OperationType: expr.PayloadWrite, SourceRegister: 1, Base: expr.PayloadBaseNetworkHeader, Offset: offset, Len: 4,
		CsumType: expr.CsumTypeInet, CsumOffset: ipChecksum, CsumFlags: unix.NFT_PAYLOAD_L4CSUM_PSEUDOHDR,
	}}
}

func setPort(protocol byte, offset uint32, number uint16) clause {
	return append(value(binaryutil.BigEndian.PutUint16(number)...), storePort(protocol, offset)...)
}

// addChain returns a function that appends a rule to the new chain.
func addChain(conn *nftables.Conn, table *nftables.Table, name string, hook *nftables.ChainHook) func(...clause) {
	chain := &nftables.Chain{Name: name, Table: table, Hooknum: hook, Type: nftables.ChainTypeFilter, Priority: nftables.ChainPriorityFilter}
	if hook == nftables.ChainHookPostrouting {
		chain.Type, chain.Priority = nftables.ChainTypeNAT, nftables.ChainPriorityNATSource
	}
	conn.AddChain(chain)
	return func(clauses ...clause) {
		conn.AddRule(&nftables.Rule{Table: table, Chain: chain, Exprs: slices.Concat(clauses...)})
	}
}
