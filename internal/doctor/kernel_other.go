//go:build !linux

package doctor

import (
	"errors"
	"net/netip"
)

func tryContainers() error {
	return errors.New("running containers needs Linux: run the server there, and give this machine its kubeconfig")
}

func (*Findings) examineKernel(netip.Prefix, string, bool) {}
