package platform

import (
	"rouse.dev/rouse/internal/backend/container"
	"rouse.dev/rouse/internal/backend/container/network"
	"rouse.dev/rouse/internal/backend/container/runc"
	"rouse.dev/rouse/internal/backend/supervise"
)

// CheckContainers returns why this process cannot run containers, with the remedy, or nil.
func CheckContainers() error { return runc.Try() }

func (p *Platform) openContainers(options supervise.Options) (_ runner, err error) {
	if options.API, err = p.apiFromInside(network.APIAddress(p.options.Subnet)); err != nil {
		return nil, err
	}
	return container.Open(container.Options{
		Options:  options,
		DataDir:  p.dir.Path(),
		Network:  network.Options{ID: p.dir.ID(), Subnet: p.options.Subnet, HostPorts: p.options.HostPorts, PublicPorts: p.ports, API: p.API},
		Internal: p.gateway.Internal(),
		Images:   p.images,
	})
}
