// Package sidecar stands between the gateways and the program of one Pod. It keeps the hard limit when
// gateways disagree or die, probes the program, and holds back SIGTERM until the requests have drained.
package sidecar

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"rouse.dev/rouse/internal/mutual"
	"rouse.dev/rouse/internal/probe"
)

const (
	// Port takes the gateways' requests, and AdminPort the kubelet's.
	Port, AdminPort = 8012, 8022
	// TLSPort is Port with mutual TLS. Programs leave it free, as it is one of Knative's.
	TLSPort = 8013
	// ReadyPath is the sidecar's readiness probe. DrainedPath is the other containers' preStop hook.
	ReadyPath, DrainedPath = "/ready", "/drained"
	// ProbePath, followed by its name, runs one of the relayed probes.
	ProbePath = "/probes/"
	// SpecVariable holds a Spec as JSON, and AddressVariable the Pod's address.
	SpecVariable, AddressVariable = "ROUSE_QUEUE", "POD_IP"
	// NoticePath is where the controller takes a Notice.
	NoticePath = "/notices"
)

// A Spec is what a sidecar is told. Whoever may read the Pod can read it.
type Spec struct {
	// Port is the program's.
	Port  uint16
	H2C   bool `json:",omitempty"`
	Limit int  `json:",omitempty"`
	// Alone says that the user has no other container, so any other open port is the program's.
	Alone bool `json:",omitempty"`
	// Timeout is the longest that a gateway lets a request have the program.
	Timeout time.Duration
	// Calls says that the timeout is a function's, past which the program is taken to be stuck.
	Calls bool `json:",omitempty"`
	// Probes decide whether the program gets requests. They have no Exec and no liveness.
	Probes probe.Probes
	// Relayed are the probes that the kubelet has the sidecar run, as it cannot reach a program on localhost.
	Relayed map[string]*probe.Probe `json:",omitempty"`
	// KeyDigest is the Digest of the key that gateways send.
	KeyDigest string
	// TLS is nil in the Pods of releases without it. OnlyTLS has requests without it refused, whatever their key.
	TLS     *mutual.Credentials `json:",omitempty"`
	OnlyTLS bool                `json:",omitempty"`
	// Notify is the controller's URL. Each notice begins as a copy of Sender.
	Notify string
	Sender Sender
}

// A Sender is a Pod, and its proof of that.
type Sender struct{ Namespace, Pod, Token string }

// A Notice tells the controller of a change in the program, ahead of the kubelet's status. Pods outlive
// an upgrade, so add fields and change none.
type Notice struct {
	Sender
	Address string
	Ready   bool
	// Cause says why a program that has had some time is not ready.
	Cause string `json:",omitempty"`
	// Drained says that the Pod is stopping and has no request left.
	Drained bool `json:",omitempty"`
}

// Digest lets a sidecar know a key that its Pod does not show.
func Digest(key string) string {
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:])
}
