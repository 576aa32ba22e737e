package platform

import (
	"net/http"

	"rouse.dev/rouse/internal/build/language"
	"rouse.dev/rouse/internal/controller/functions"
	"rouse.dev/rouse/internal/function/routes"
	"rouse.dev/rouse/internal/logs"
)

func (p *Platform) functionOptions() functions.Options {
	options := functions.Options{Settings: p.settings.Current, Store: functions.Local(p.artifacts), Workshop: p.backend.Workshop}
	if !p.options.RuntimeImages {
		options.Toolchains = p.toolchains
	}
	if p.containers {
		options.Pin = p.images.Resolve
	}
	return options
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
