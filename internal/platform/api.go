package platform

import (
	"context"
	"io"
	"net"
	"net/http"

	"rouse.dev/rouse/deploy"
	"rouse.dev/rouse/internal/activity"
	"rouse.dev/rouse/internal/admission"
	"rouse.dev/rouse/internal/apiserver"
	"rouse.dev/rouse/internal/backup"
	"rouse.dev/rouse/internal/build/language"
	"rouse.dev/rouse/internal/function/routes"
	"rouse.dev/rouse/internal/image"
	"rouse.dev/rouse/internal/logs"
	"rouse.dev/rouse/internal/trigger/kafka"
)

func (p *Platform) startAPI(ctx context.Context, listener net.Listener) error {
	crds, err := deploy.CRDs()
	if err != nil {
		return err
	}
	p.routes = p.ownRoutes()
	p.routes.Handle("POST "+image.OwnPath("{namespace}"), image.OwnHandler(p.images, p.imagesChanged))
	newPlugin := admission.NewPlugin
	if !p.containers {
		newPlugin = admission.NewProcessPlugin
	}
	p.api, err = apiserver.Start(ctx, apiserver.Options{
		Dir:       p.dir.Path(),
		Disk:      p.disk,
		Listener:  listener,
		Names:     p.options.APINames,
		Inside:    p.insideAPI,
		Tokens:    p.tokens,
		Roles:     deploy.UserRoles,
		CRDs:      crds,
		Admission: newPlugin(p.settings.Current),
		Handlers: map[string]http.Handler{
			activity.AllDeliveries:           p.routes,
			activity.AllSummaries:            p.routes,
			backup.Path:                      backup.Handler(p.backUp),
			image.Path:                       image.Handler(p.images, p.imagesInUse, p.imagesChanged),
			"/apis/rouse.dev/v1/namespaces/": p.routes,
			kafka.TopicsPath:                 kafka.Handler(),
			routes.Runtimes:                  p.routes,
		},
		Pods:    p.backend.Pods(),
		Version: p.options.Version,
	})
	if err != nil {
		return err
	}
	p.cleanup(func() {
		p.settings.Close()
		p.api.Stop()
	})
	return nil
}

// ownRoutes serves what the API port has of functions and logs.
func (p *Platform) ownRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("/", logs.Handler(p.logs))
	routes.Routes{
		Runtimes: func() language.Table { return p.settings.Current().Runtimes },
		Store:    p.artifacts,
		Pools:    p.pools,
		Gateway:  func(namespace string) http.Handler { return p.gateway.Internal().Handler(namespace, "") },
	}.Register(mux)
	return mux
}

func (p *Platform) backUp(ctx context.Context, to io.Writer) error {
	if !p.ready.Load() {
		return errNotReady
	}
	return backup.Source{
		Dir: p.dir, Disk: p.disk, Objects: p.api.Database(), Images: p.images, Functions: p.artifacts,
		Backlog: p.backlog, Storage: p.storage, Version: p.options.Version,
	}.Take(ctx, to)
}
