package access

import (
	"context"
	"crypto/ed25519"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-jose/go-jose/v4"
	"github.com/miekg/dns"

	"rouse.dev/rouse/internal/testenv/issuer"
)

func keySet(key any, copies int, algorithm string) []byte {
	return must(json.Marshal(jose.JSONWebKeySet{Keys: slices.Repeat([]jose.JSONWebKey{{Key: key, KeyID: "k", Algorithm: algorithm}}, copies)}))
}

func TestKeysFollowTheIssuerAtABoundedPace(t *testing.T) {
	r := newRig(t)
	old := r.issuer.Bearer(nil)
	r.expect("a token for something else", r.issuer.Bearer(map[string]any{"aud": "x"}), errBadToken)
	r.expectFetches(0)
	var crowd sync.WaitGroup
	for range 20 {
		crowd.Go(func() { r.expect("one of a crowd", old, nil) })
	}
	crowd.Wait()

	r.issuer.Rotate()
	next := r.issuer.Bearer(nil)
	r.pass(fetchPace - 1)
	r.expect("a new key, too soon", next, errBadToken)
	r.expectFetches(1)
	r.pass(1)
	r.expect("a new key", next, nil)
	r.expect("a withdrawn key", old, errBadToken)
	r.expectFetches(2)

	r.issuer.Rotate()
	r.pass(keysFresh - 1)
	r.expect("a withdrawn key that is still fresh", next, nil)
	r.pass(1)
	r.expect("one that is not", next, errBadToken)
	r.expectFetches(3)
}

func TestKeysOutlastAnOutageForAnHour(t *testing.T) {
	r := newRig(t)
	token := r.issuer.Bearer(nil)
	r.expect("before", token, nil)
	r.issuer.Intercept(http.NotFound)
	r.pass(keysStale - 1)
	r.expect("at the last moment", token, nil)
	r.pass(1)
	if response, got := r.admit(Caller{}, http.Header{"Authorization": {token}}); got != errNoKeys || response.Get("Retry-After") != "5" {
		t.Errorf("after it: got %v with %v", got, response)
	}
	r.issuer.Intercept(nil)
	r.pass(fetchPace)
	r.expect("once the issuer is back", token, nil)
}

func TestAnIssuerThatHangsHoldsUpOneRequestForAWhile(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	token, asked := r.issuer.Bearer(nil), make(chan struct{})
	r.expect("before", token, nil)
	r.issuer.Intercept(func(w http.ResponseWriter, req *http.Request) {
		_ = http.NewResponseController(w).Flush()
		close(asked)
		<-req.Context().Done()
	})
	r.pass(keysFresh)
	fetched := make(chan struct{})
	go func() {
		defer close(fetched)
		r.expect("the one that fetches", token, nil)
	}()
	<-asked
	r.expect("another", token, nil)
	r.issuer.Rotate()
	gone, leave := context.WithCancel(t.Context())
	leave()
	request := (&http.Request{Header: http.Header{"Authorization": {r.issuer.Bearer(nil)}}}).WithContext(gone)
	if got := r.Admit(request, http.Header{}, []Policy{r.policy}, Caller{}); got != errNoKeys {
		t.Errorf("a client that has left: got %v", got)
	}
	select {
	case <-fetched:
		t.Error("the others have waited for the fetch")
	default:
	}
	r.expect("one that needs the answer", r.issuer.Bearer(nil), errNoKeys)
	<-fetched
}

func TestWhatAnIssuerMayAnswer(t *testing.T) {
	own, unlisted := issuer.New(t, "127.0.0.1"), issuer.New(t, "127.0.0.1")
	key := ed25519.PublicKey(make([]byte, ed25519.PublicKeySize))
	key[0] = 9
	padded := func(size int) string { return fmt.Sprintf("%-*s", size, keySet(key, 1, "")) }
	modulus := func(bits uint) string {
		return string(keySet(&rsa.PublicKey{N: new(big.Int).Lsh(big.NewInt(1), bits-1), E: 65537}, 1, ""))
	}
	for name, c := range map[string]struct {
		discover bool
		body     string
		keys     int
		failure  string
	}{
		"the largest":            {false, padded(maxDocument), 1, ""},
		"too large":              {false, padded(maxDocument + 1), 0, "more than 256 KiB"},
		"the most keys":          {false, string(keySet(key, maxKeys, "")), maxKeys, ""},
		"too many":               {false, string(keySet(key, maxKeys+1, "")), 0, "more than 100 keys"},
		"the longest modulus":    {false, modulus(maxRSABits), 1, ""},
		"too long a modulus":     {false, modulus(maxRSABits + 1), 0, ""},
		"too short a modulus":    {false, modulus(minRSABits - 1), 0, ""},
		"a key for encryption":   {false, strings.Replace(padded(0), `"kid"`, `"use":"enc","kid"`, 1), 0, ""},
		"an unknown key too":     {false, strings.Replace(padded(0), `[`, `[{"kty":"future"},7,`, 1), 1, ""},
		"something else":         {false, `{"password": "hunter2"}`, 0, "no JSON Web Key Set"},
		"a redirect":             {false, "", 0, "the answer is 302"},
		"another issuer":         {true, fmt.Sprintf(`{"issuer": %q, "jwks_uri": %q}`, unlisted.URL, own.URL+"/keys"), 0, "does not name it"},
		"keys at a port of ours": {true, fmt.Sprintf(`{"issuer": %q, "jwks_uri": %q}`, own.URL, unlisted.URL+"/keys"), 0, TrustSetting},
	} {
		own.Intercept(func(w http.ResponseWriter, req *http.Request) {
			if c.body == "" {
				http.Redirect(w, req, unlisted.URL+"/keys", http.StatusFound)
			}
			_, _ = w.Write([]byte(c.body))
		})
		source := keySource{own.URL, own.URL + "/keys", own.Host}
		if c.discover {
			source.keys = ""
		}
		if keys, err := source.fetch(); len(keys) != c.keys || (err == nil) != (c.failure == "") || !strings.Contains(fmt.Sprint(err), c.failure) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%s: got %d keys and %v", name, len(keys), err)
		}
	}
	if unlisted.Fetches.Load() > 0 {
		t.Error("a host that the operator has not listed was asked")
	}
}

// Nothing here is dialed.
func TestWhereKeysMayComeFrom(t *testing.T) {
	trusted := []string{"127.0.0.1:5556", "login.auth.svc:80", "[::1]:443"}
	for _, text := range []string{"https://login.example.com/realms/x", "https://10.0.0.7:8443", "http://127.0.0.1:5556/keys", "http://Login.auth.svc", "https://[::1]"} {
		if err := CheckURL(text, trusted); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
	for _, text := range []string{
		"", "login.example.com", "file:///etc/passwd", "https://", "https://a:b@login.example.com", "http://login.example.com", "http://127.0.0.1:5557",
		"http://127.0.0.1:5556@example.com", "https://login.auth.svc.localhost.", "https://LOCALHOST:6443", "https://127.0.0.1", "https://[::ffff:127.0.0.1]", "https://169.254.0.9",
		"https://[::%25lo]",
	} {
		if CheckURL(text, trusted) == nil {
			t.Errorf("%q is allowed", text)
		}
	}
	near := []string{"127.8.8.8", "::1", "0.0.0.0", "::", "::%lo", "169.254.0.9", "fe80::1%eth0", "::ffff:169.254.0.9", "224.0.0.1", "fd00:ec2::254"}
	for _, own := range must(net.InterfaceAddrs()) {
		near = append(near, own.(*net.IPNet).IP.String())
	}
	for _, address := range near {
		if refuseNear("tcp", netip.AddrPortFrom(netip.MustParseAddr(address), 443).String(), nil) == nil {
			t.Errorf("%s may be dialed", address)
		}
	}
	if err := refuseNear("tcp", "198.51.100.77:443", nil); err != nil {
		t.Error(err)
	}
}

func TestANameThatLeadsToLoopbackIsNotDialed(t *testing.T) {
	socket := must(net.ListenPacket("udp", "127.0.0.1:0"))
	names := &dns.Server{PacketConn: socket, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		answer := new(dns.Msg).SetReply(query)
		if question := query.Question[0]; question.Qtype == dns.TypeA {
			answer.Answer = []dns.RR{must(dns.NewRR(question.Name + " A 127.0.0.1"))}
		}
		_ = w.WriteMsg(answer)
	})}
	go func() { _ = names.ActivateAndServe() }()
	defer func(usual *net.Resolver) { net.DefaultResolver, _ = usual, socket.Close() }(net.DefaultResolver)
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", socket.LocalAddr().String())
	}}

	own := issuer.New(t, "127.0.0.1")
	host := strings.Replace(own.Host, "127.0.0.1", "keys.test", 1)
	_, err := keySource{keys: "https://" + host + "/keys"}.fetch()
	if dial, ok := errors.AsType[*net.OpError](err); !ok || dial.Op != "dial" || !strings.Contains(err.Error(), TrustSetting) {
		t.Errorf("got %v", err)
	}
	if keys, err := (keySource{keys: "http://" + host + "/keys", trusted: host}).fetch(); len(keys) != 1 {
		t.Errorf("once it is listed: %v", err)
	}
}

func FuzzKeySet(f *testing.F) {
	f.Add(keySet(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)).Public(), 2, "EdDSA"))
	f.Add([]byte(`{"keys": [{"kty": "RSA", "n": "AQAB", "e": "AQAB", "d": "AQAB"}, {"kty": "EC", "crv": "P-256", "x": "", "y": ""}, {"kty": "oct", "k": "AQAB"}]}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		keys, _ := parseKeys(text)
		for _, key := range keys {
			if !key.IsPublic() || len(keys) > maxKeys {
				t.Errorf("of %d keys, one is %T", len(keys), key.Key)
			}
		}
	})
}
