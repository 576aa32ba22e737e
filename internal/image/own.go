package image

import (
	"net/http"
	"strings"

	"rouse.dev/rouse/internal/apistatus"
)

// OwnPath is where a namespace loads the images whose names begin with its OwnPrefix. The right to
// do so can be granted in that namespace, as no image of another can be replaced with it.
func OwnPath(namespace string) string {
	return "/apis/rouse.dev/v1/namespaces/" + namespace + "/ownimages"
}

// OwnPrefix begins the names that belong to a namespace.
func OwnPrefix(namespace string) string { return "dev.local/" + namespace + "/" }

// OwnHandler serves POST at OwnPath("{namespace}") as Handler does at Path.
func OwnHandler(s *Store, loaded func()) http.Handler {
	load := Handler(s, nil, loaded)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if prefix := OwnPrefix(r.PathValue("namespace")); !strings.HasPrefix(r.URL.Query().Get("name"), prefix) {
			apistatus.Write(w, http.StatusBadRequest, "give the image a name that begins with "+prefix)
			return
		}
		r = r.Clone(r.Context())
		r.URL.Path = Path
		load.ServeHTTP(w, r)
	})
}
