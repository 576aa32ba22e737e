package platform

import (
	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/backlog/embedded"
	"rouse.dev/rouse/internal/intake"
)

// openBacklog starts nothing: the storage does so at its first use.
func (p *Platform) openBacklog() {
	p.storage = &embedded.Server{Dir: p.dir.Path("events")}
	p.backlog = backlog.New(p.storage.Dial)
	p.backlog.Disk = p.disk
	p.gateway.StoreIn(spacedIntake{intake.New(p.backlog), p.disk})
	p.cleanup(func() {
		p.backlog.Close()
		p.storage.Close()
	})
}
