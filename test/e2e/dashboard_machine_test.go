//go:build linux && !cluster

package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"k8s.io/client-go/tools/clientcmd"
)

func TestTheAdminPortActsWithTheViewersRolesAndForNoOtherOrigin(t *testing.T) {
	u := newUser(t)
	u.apply(greeting("shop", "Old"))
	u.apply(greeting("shop", "New"))
	other := u.elsewhere()
	config, err := clientcmd.BuildConfigFromFlags("", u.teammate("ann", "--role", "view").kubeconfig())
	u.must(err)
	admin := "http://" + u.address + ":8081"

	b := u.openBrowser(admin)
	b.shows("sign-in", "rouse dashboard")
	b.do(chromedp.KeyEvent("guess" + kb.Enter))
	b.shows("sign-in-refused", "The token has expired")
	b.holds(`(document.activeElement.value = %s) !== ''`, config.BearerToken) // a paste
	b.do(chromedp.KeyEvent(kb.Enter))
	b.sees("ann", "shop")
	b.visit("services/" + u.namespace + "/shop/revisions")
	b.sees("shop-00001", "Your roles do not let you change the split.")
	b.click("Switch between light and dark")
	b.holds(`getComputedStyle(document.body).backgroundColor === 'rgb(17, 19, 22)'`)
	b.shows("dark-viewer", "Traffic now")
	path := "kube/apis/serving.knative.dev/v1/namespaces/" + u.namespace + "/services/shop"
	b.holds(`fetch(%s, {method: 'PATCH', headers: {Authorization: 'Bearer ' + sessionStorage.token}, body: '{"spec": {"traffic": [{}]}}'}).then((r) => r.status === 403)`, path)
	b.fill("Namespace", other.namespace+kb.Enter)
	b.shows("forbidden", "cannot list resource")
	b.fill("Namespace", u.namespace+kb.Enter)
	b.do(chromedp.EmulateViewport(390, 760))
	b.click("shop")
	b.shows("narrow", "Scaling now")

	// Another site has even the token. The browser asks first and is turned away, or asks with no header and is refused.
	statuses := make(chan int, 16)
	seen := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", strings.TrimPrefix(admin, "http://")
		},
		ModifyResponse: func(res *http.Response) error {
			statuses <- res.StatusCode
			return nil
		},
	})
	defer seen.Close()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<p>another site") }))
	defer site.Close()
	b.do(chromedp.Navigate(site.URL))
	for _, options := range []map[string]any{{"headers": map[string]string{"Authorization": "Bearer " + config.BearerToken}}, {"mode": "no-cors"}} {
		b.holds(`fetch(%s, %s).then(() => false, () => true)`, seen.URL+"/"+path, options)
		equal(t, "the answer to another origin", <-statuses, http.StatusForbidden)
	}

	b.do(chromedp.Navigate(admin))
	b.sees("shop")
	u.run("rouse", "kubeconfig", "revoke", "ann")
	b.sees("Your session has ended.")
}
