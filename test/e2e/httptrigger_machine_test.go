//go:build linux && !cluster

package e2e

import (
	"net/http"
	"testing"
	"time"

	"rouse.dev/rouse/internal/testenv"
	"rouse.dev/rouse/internal/testenv/acme"
)

func TestHTTPTriggerOrdersACertificate(t *testing.T) {
	t.Parallel()
	needContainers(t)
	testenv.Tool(t, "python3")
	const url = "https://shop.example.org:8443/api"
	s := newServer(t.TempDir(), "--acme-email", "ops@example.org")
	ca := acme.Start(t, 8080, 1, s.address)
	s.args = append(s.args, "--acme-directory", ca.Directory, "--acme-roots", ca.RootsFile)
	u := launch(t, s)
	u.datedTLSSecret("shop-tls", "shop.example.org", -time.Hour, -time.Minute)
	u.create(pathTeller("shop") + httpTrigger("shop", "host-name: shop.example.org, function-name: shop, path: api, tls: true"))
	equal(t, "URL", u.untilHTTPTrigger("shop", "").Status.URL, url)
	u.expectSecure(ca.Issuer(), url, "shop /api")
	u.expectAnswer("http://shop.example.org:8080/api", http.StatusMovedPermanently, "")
}
