// Package dashboard serves the pages in web/, which are plain files with no build step, and passes their
// requests on to the API. It has no rights of its own, and keeps nothing.
//
// A page shows its credential in a header, and never in a cookie. A browser would send that to every port
// of the host, and so to users' programs, and with the requests of other sites.
package dashboard

import (
	"embed"
	"io/fs"
	"net/http"
	"net/url"

	"k8s.io/client-go/rest"

	"rouse.dev/rouse/internal/apistatus"
)

//go:embed web/*.html web/*.css web/*.js web/*.svg
var web embed.FS

// pagePolicy has the browser load nothing from elsewhere, and refuse any code that would turn text into markup.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// Options describe a dashboard.
type Options struct {
	API *rest.Config
	// Session, if not nil, lets its holder act with the credentials of API. Otherwise API must have none,
	// and each viewer brings a token.
	Session *Session
}

// New returns the handler for all paths of a port that nothing else has.
func New(options Options) (http.Handler, error) {
	api, err := newRelay(options)
	if err != nil {
		return nil, err
	}
	files, err := fs.Sub(web, "web")
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", http.FileServerFS(files))
	mux.Handle("GET /{file}", http.FileServerFS(files))
	mux.Handle("GET /session", sameOrigin(http.HandlerFunc(options.describe)))
	mux.Handle(relayPrefix+"/{group}/", sameOrigin(http.StripPrefix(relayPrefix, api)))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", pagePolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	}), nil
}

// sameOrigin also guards reads, which http.CrossOriginProtection lets pass.
func sameOrigin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		site, origin := r.Header.Get("Sec-Fetch-Site"), r.Header.Get("Origin")
		// Browsers send the first only to loopback and over HTTPS, where a proxy may have changed the host.
		from, err := url.Parse(origin)
		if site == "same-origin" || site == "" && (origin == "" || err == nil && from.Host == r.Host) {
			next.ServeHTTP(w, r)
		} else {
			apistatus.Write(w, http.StatusForbidden, "only the dashboard's own pages may ask this; programs use the API port")
		}
	})
}
