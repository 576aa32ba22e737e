package gateway

import (
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/backend"
)

func TestTheProgramSeesTheClientsHeadersAndWhoItIs(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		seen := make(chan *http.Request, 1)
		r.deploy(func(_ http.ResponseWriter, req *http.Request) { seen <- req })
		req := r.request(http.MethodGet, "/", nil)
		req.Host = testHost + ":8080"
		req.Header = http.Header{
			"User-Agent": {""}, "X-Many": {"1", "2"}, "Te": {"trailers"}, "Proxy-Authorization": {"for the hop"},
			"Forwarded": {"for=other"}, "X-Forwarded-For": {"192.0.2.1"}, "X-Forwarded-Proto": {"https"},
		}
		if !r.clientH2 {
			req.Header["Connection"], req.Header["X-Hop"] = []string{"x-hop, X-Forwarded-For"}, []string{"1"}
		}
		if r.expect(r.do(req), http.StatusOK, ""); r.Failed() {
			return
		}
		got, want := <-seen, http.Header{
			"X-Many": {"1", "2"}, "Te": {"trailers"},
			"Forwarded":       {`for=127.0.0.1;host="` + req.Host + `";proto=http`},
			"X-Forwarded-For": {"127.0.0.1"}, "X-Forwarded-Host": {req.Host}, "X-Forwarded-Proto": {"http"},
		}
		if !reflect.DeepEqual(got.Header, want) || got.Host != req.Host || (got.ProtoMajor == 2) != r.programH2 {
			r.Errorf("got %s for %s with %v, want %v", got.Proto, got.Host, got.Header, want)
		}
	})
}

func TestForwardedNamesAnyCaller(t *testing.T) {
	for address, want := range map[string]string{"[2001:db8::1]:4000": `"[2001:db8::1]"`, "": "unknown"} {
		header := http.Header{}
		new(Gateway).setForwarded(&http.Request{Header: header, RemoteAddr: address, Host: "a"})
		if got := header.Get("Forwarded"); got != "for="+want+";host=a;proto=http" {
			t.Errorf("from %q: %s", address, got)
		}
	}
}

func TestTheTargetIsPassedOnAsWritten(t *testing.T) {
	for _, h2c := range []bool{false, true} {
		r := newRig(t, path{programH2: h2c})
		r.deploy(func(w http.ResponseWriter, req *http.Request) { flush(w, req.RequestURI) })
		wire := r.dial()
		for _, target := range []string{"/", "/a%2Fb", "/a|b%2Fc", "//a//../b", "//a|b%2Fc", "/%7e", "/?", "/?a=1;b=%zz&a"} {
			want := target
			if strings.HasPrefix(target, "//") {
				want = strings.ReplaceAll(target, "|", "%7C")
			}
			r.expect(wire.ask(head("GET "+target)), http.StatusOK, want)
		}
	}
}

func TestASpaceInAnHTTP2TargetIsEscaped(t *testing.T) {
	r := newRig(t, path{clientH2: true})
	r.deploy(func(w http.ResponseWriter, req *http.Request) { flush(w, req.RequestURI) })
	req := r.request(http.MethodGet, "/", nil)
	req.URL.Opaque, req.URL.RawQuery = "/a b%2Fc", "d e"
	r.expect(r.do(req), http.StatusOK, "/a%20b%2Fc?d%20e")
}

func TestAResponseThatWaitedForAStartSaysSo(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		r.deploy(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Server-Timing", "db;dur=5") })
		for _, want := range []string{`^db;dur=5, rouse-start;dur=\d+\.\d;desc=cold$`, `^db;dur=5$`} {
			if got := strings.Join(r.get("/").header["Server-Timing"], ", "); !regexp.MustCompile(want).MatchString(got) {
				r.Errorf("got %q, want %s", got, want)
			}
		}
	})
}

func TestAStartIsToldOfAfterASecondTry(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		v := r.deploy(echo, manual)
		done := r.begin(r.post("body"))
		v.awaitLoad(0, 1)
		i := v.instance(0)
		i.enter(backend.Ready)
		await(r.T, "a refused connection", func() bool { return i.refusals.Load() > 0 })
		i.run()
		if got := <-done; got.body != "body" || len(got.header["Server-Timing"]) != 1 {
			r.Errorf("got %+v", got)
		}
	})
}

func TestTheClientSeesTheProgramsHeaders(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		r.deploy(func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["Set-Cookie"], w.Header()["Content-Type"] = []string{"a=1", "b=2"}, nil
			w.Header().Set("Date", "then")
			w.Header().Set("Proxy-Authenticate", "for the hop")
			w.WriteHeader(http.StatusTeapot)
			_, _ = io.WriteString(w, "<html>")
		})
		r.get("/") // which wakes it
		got := r.get("/")
		r.expect(got, http.StatusTeapot, "<html>")
		want := http.Header{"Set-Cookie": {"a=1", "b=2"}, "Date": {"then"}, "Content-Length": {"6"}}
		if !reflect.DeepEqual(got.header, want) {
			r.Errorf("got %v, want %v", got.header, want)
		}
	})
}

func TestResponsesWithoutABody(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		r.deploy(func(w http.ResponseWriter, req *http.Request) {
			switch req.URL.Path {
			case "/204":
				w.WriteHeader(http.StatusNoContent)
			case "/304":
				w.WriteHeader(http.StatusNotModified)
			default:
				w.Header().Set("Content-Length", "1000")
			}
		}, limit(1))
		got := r.do(r.request(http.MethodHead, "/", nil))
		if r.expect(got, http.StatusOK, ""); got.header.Get("Content-Length") != "1000" {
			r.Errorf("HEAD lost its length: %v", got.header)
		}
		r.expect(r.get("/204"), http.StatusNoContent, "")
		r.expect(r.get("/304"), http.StatusNotModified, "")
	})
}

func TestEarlyHintsComeAheadOfTheResponse(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		hinted := r.signal()
		r.deploy(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Link", "</style.css>")
			w.WriteHeader(http.StatusEarlyHints)
			w.Header().Del("Link")
			hinted.wait()
		})
		got := r.do(r.request(http.MethodGet, "/", nil).WithContext(httptrace.WithClientTrace(r.ctx, &httptrace.ClientTrace{
			Got1xxResponse: func(code int, header textproto.MIMEHeader) error {
				if code == http.StatusEarlyHints && header.Get("Link") == "</style.css>" {
					hinted.send()
				}
				return nil
			},
		})))
		if r.expect(got, http.StatusOK, ""); got.header["Link"] != nil {
			r.Error("the hint's header is in the response too")
		}
	})
}

func TestAClientThatExpectsContinueGetsIt(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		r.deploy(echo)
		req := r.post("body")
		req.Header.Set("Expect", "100-continue")
		r.expect(r.do(req), http.StatusOK, "body")
	})
}

func TestAnHTTP10ClientGetsAStream(t *testing.T) {
	r := newRig(t, path{})
	r.deploy(func(w http.ResponseWriter, _ *http.Request) { flush(w, "old") })
	r.expect(r.dial().ask("GET / HTTP/1.0\r\nHost: "+testHost+"\r\n\r\n"), http.StatusOK, "old")
}

func TestAnOfferToUpgradeToH2CIsDropped(t *testing.T) {
	r := newRig(t, path{})
	r.deploy(func(w http.ResponseWriter, req *http.Request) {
		flush(w, req.Header.Get("Upgrade")+req.Header.Get("Http2-Settings"))
	})
	r.expect(r.dial().ask(head("GET /", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AA")), http.StatusOK, "")
}

func TestAnOversizedHeaderIsRefused(t *testing.T) {
	r := newRig(t, path{})
	r.deploy(say("reached"))
	if got := r.dial().ask(head("GET /", "X-Big: "+strings.Repeat("x", maxHeaderBytes+8<<10))); got.status != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("got %d with error %v", got.status, got.err)
	}
}
