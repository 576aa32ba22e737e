package platform

import (
	"net/netip"

	"rouse.dev/rouse/internal/backend/container"
	"rouse.dev/rouse/internal/backend/container/network"
	"rouse.dev/rouse/internal/backend/container/runc"
	"rouse.dev/rouse/internal/backend/machine"
	"rouse.dev/rouse/internal/backend/supervise"
)

// CheckContainers returns why this process cannot run containers, with the remedy, or nil.
func CheckContainers() error { return runc.Try() }

func (p *Platform) openContainers(options supervise.Options) (runner, error) {
	memory, err := machine.Memory()
	if err != nil {
		return nil, err
	}
	if options.API, err = p.apiFromInside(network.APIAddress(p.options.Subnet)); err != nil {
		return nil, err
	}
	// Whatever the budgets say, the server and the rest of the machine keep this.
	kept := max(memory/10, min(512<<20, memory/2))
	var gateway []netip.AddrPort
	for _, bound := range []string{p.HTTP, p.HTTPS} {
		if address, err := netip.ParseAddrPort(bound); err == nil { // HTTPS may be off
			gateway = append(gateway, address)
		}
	}
	return container.Open(container.Options{
		Options:  options,
		DataDir:  p.dir.Path(),
		Network:  network.Options{ID: p.dir.ID(), Subnet: p.options.Subnet, HostPorts: p.options.HostPorts, Gateway: gateway, API: p.API},
		Internal: p.gateway.Internal(),
		Images:   p.images,
		Runtimes: p.options.OCIRuntimes,
		Memory:   min(p.options.Budget.Memory+min(p.options.SleepMemory, memory), memory-kept),
	})
}
