package dashboard

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"rouse.dev/rouse/internal/testenv"
)

const summaries = "/kube/apis/rouse.dev/v1/summaries"

// start serves a dashboard before an API that tells what it was asked, and returns what asks that.
func start(t *testing.T, session *Session) (ask func(line, token string, headers ...string) string) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		fmt.Fprintln(w, r.URL, r.Header["Authorization"], r.Header["Impersonate-User"], r.Header["Cookie"])
	}))
	t.Cleanup(api.Close)
	options := Options{API: &rest.Config{Host: api.URL + "/base"}, Session: session}
	if session != nil {
		options.API.BearerToken = "owner"
	}
	handler, err := New(options)
	testenv.Must(t, err)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return func(line, token string, headers ...string) string {
		method, path, _ := strings.Cut(line, " ")
		path, sent, _ := strings.Cut(path, " ")
		request, err := http.NewRequestWithContext(t.Context(), method, server.URL+path, strings.NewReader(sent))
		testenv.Must(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		for i := 0; i < len(headers); i += 2 {
			request.Header.Set(headers[i], strings.ReplaceAll(headers[i+1], "SELF", server.URL))
		}
		res, err := server.Client().Do(request)
		testenv.Must(t, err)
		defer func() { _ = res.Body.Close() }()
		if res.Header.Get("Content-Security-Policy") != pagePolicy || res.Header["Access-Control-Allow-Origin"] != nil {
			t.Errorf("%s has the header %v", line, res.Header)
		}
		body, _ := io.ReadAll(res.Body)
		return fmt.Sprint(res.StatusCode, " ", string(body))
	}
}

func begins(t *testing.T, got, want string) {
	t.Helper()
	if !strings.HasPrefix(got, want) {
		t.Errorf("got %.200q, want %q", got, want)
	}
}

func TestOnlyThePagesRequestsAndTheViewersTokenReachTheAPI(t *testing.T) {
	ask := start(t, nil)
	begins(t, ask("GET /", ""), "200 <!doctype html>")
	begins(t, ask("GET "+summaries+"?a=b", "ann", "Impersonate-User", "root", "Cookie", "c=d"), "200 /base/apis/rouse.dev/v1/summaries?a=b [Bearer ann] [] []")
	for line, want := range map[string]string{
		"GET /kube/api/v1/namespaces/a/secrets":                                          "404",
		"GET /kube/apis/rouse.dev/v1/backup":                                             "404",
		"GET /kube/apis/rouse.dev/v1/namespaces/a/functions/f/proxy/":                    "404",
		"DELETE /kube/apis/serving.knative.dev/v1/namespaces/a/services/s":               "405",
		"GET /kube/apis/rouse.dev/v1/namespaces/a%2Ffunctions%2Ff%2Fproxy/summaries":     "400",
		"GET /kube/apis/rouse.dev/v1/namespaces/a/summaries/../../../../../../api/v1/ns": "404",
	} {
		begins(t, ask(line, "ann"), want)
	}
}

func TestAnotherOriginIsRefused(t *testing.T) {
	ask := start(t, nil)
	for _, line := range []string{"GET " + summaries, "GET /session"} {
		begins(t, ask(line, "ann", "Origin", "SELF"), "200")
		begins(t, ask(line, "ann", "Origin", "https://behind-a-proxy.test", "Sec-Fetch-Site", "same-origin"), "200")
		for _, header := range [][]string{{"Origin", "http://127.0.0.1:1"}, {"Origin", "null"}, {"Sec-Fetch-Site", "same-site"}, {"Sec-Fetch-Site", "cross-site"}} {
			begins(t, ask(line, "ann", header...), "403")
		}
	}
}

func TestASessionTakesOnlyItsKey(t *testing.T) {
	ask := start(t, &Session{Key: "key", Namespace: "shop"})
	for _, line := range []string{"GET " + summaries, "GET /session"} {
		begins(t, ask(line, ""), "401")
		begins(t, ask(line, "owner"), "401")
	}
	begins(t, ask("GET /session", "key"), `200 {"namespace":"shop"`)
	begins(t, ask("GET "+summaries, "key"), "200 /base/apis/rouse.dev/v1/summaries [Bearer owner]")
}

func TestAPatchChangesOnlyTheSplit(t *testing.T) {
	const patch = "PATCH /kube/apis/serving.knative.dev/v1/namespaces/a/services/s "
	ask := start(t, nil)
	begins(t, ask(patch+`{"spec":{"traffic":[{"percent":100}]}}`, "ann"), "200")
	for _, body := range []string{`{}`, `[{"op":"remove","path":"/spec"}]`, `{"spec":{"traffic":[{}],"template":{}}}`, `{"metadata":{"annotations":{}},"spec":{"traffic":[{}]}}`} {
		begins(t, ask(patch+body, "ann"), "400")
	}
}
