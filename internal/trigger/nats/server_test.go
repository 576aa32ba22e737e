package nats

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	functionsv1 "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/delivery/deliverytest"
	"rouse.dev/rouse/internal/testenv/selfsigned"
)

// asSaved returns a file as an editor on Windows leaves it.
func asSaved(text []byte) []byte {
	return []byte("\ufeff" + strings.ReplaceAll(string(text)+"\n", "\n", "\r\n"))
}

func TestAToken(t *testing.T) {
	r := newRig(t, &natsd.Options{Authorization: "sesame"})
	r.Start(r.source("orders", map[string][]byte{"token": []byte("barley")}))
	r.untilFailing("Authorization Violation")
	r.Run(r.source("orders", map[string][]byte{"token": asSaved([]byte("sesame"))}))
}

func TestCertificates(t *testing.T) {
	cert, key := selfsigned.PEM(t, "localhost", -time.Hour, time.Hour)
	pair, _ := tls.X509KeyPair(cert, key)
	config := &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	config.ClientCAs.AppendCertsFromPEM(cert)
	r := newRig(t, &natsd.Options{TLSConfig: config, TLSTimeout: 30})
	byName := func(secret map[string][]byte) source {
		s := r.source("orders", secret)
		s.server.urls = fmt.Sprint("nats://localhost:", r.options.Port)
		return s
	}
	r.Start(byName(nil))
	r.untilFailing("unknown authority")
	r.Run(byName(map[string][]byte{"ca.crt": asSaved(cert), "tls.crt": asSaved(cert), "tls.key": asSaved(key)}))
}

func TestACredsFile(t *testing.T) {
	public := func(pair nkeys.KeyPair) string { key, _ := pair.PublicKey(); return key }
	operator, _ := nkeys.CreateOperator()
	account, _ := nkeys.CreateAccount()
	user, _ := nkeys.CreateUser()
	accountJWT, _ := jwt.NewAccountClaims(public(account)).Encode(operator)
	userJWT, _ := jwt.NewUserClaims(public(user)).Encode(account)
	seed, _ := user.Seed()
	creds, _ := jwt.FormatUserConfig(userJWT, seed)
	accounts := &natsd.MemAccResolver{}
	_ = accounts.Store(public(account), accountJWT)
	r := newRig(t, &natsd.Options{TrustedKeys: []string{public(operator)}, AccountResolver: accounts})
	r.Start(r.source("orders", nil))
	r.untilFailing("Authorization Violation")
	r.Run(r.source("orders", map[string][]byte{"creds": asSaved(creds)}))
}

func TestTheOperatorsURL(t *testing.T) {
	for _, c := range []struct{ variable, token, want string }{
		{"", "", defaultURL},
		{"nats://ann:hush@a:1, b:2\n", "", "nats://ann:hush@a:1,nats://b:2"},
		{"nats://ann:hush@a:1", "mine", "nats://a:1"},
	} {
		t.Setenv("NATS_URL", c.variable)
		if s, err := newServer(functionsv1.NATSTriggerSpec{}, map[string][]byte{"token": []byte(c.token)}); err != nil || s.urls != c.want || strings.Contains(s.hosts, "hush") {
			t.Errorf("%q: got %+v and %v", c.variable, s, err)
		}
	}
	for _, wrong := range []string{"nats://ann:hush%@a", "nats://hush/x@a", "http://ann:hush@a"} {
		t.Setenv("NATS_URL", wrong)
		if _, err := newServer(functionsv1.NATSTriggerSpec{}, nil); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q: got %v", wrong, err)
		}
	}
}

func TestAStatusHasNoPassword(t *testing.T) {
	r := newRig(t, &natsd.Options{Username: "ann", Password: "right"})
	s := r.source("orders", nil)
	s.server.urls = "nats://ann:hush@" + s.server.hosts
	r.Start(s)
	r.untilFailing("Authorization Violation")
	if status := fmt.Sprint(r.Engine.Status(deliverytest.Owner)); strings.Contains(status, "hush") {
		t.Error(status)
	}
}

func TestWrongSpecsAndSecrets(t *testing.T) {
	for _, c := range []struct{ topic, url, want string }{
		{"", "", "spec.topic"}, {"a..b", "", "spec.topic"}, {"a.>.b", "", "spec.topic"}, {"a\r\nb", "", "spec.topic"}, {"a b", "", "spec.topic"},
		{"rouse.queue.>", "", "its own storage"}, {"_INBOX.>", "", "its own storage"}, {"$JS.API.>", "", "its own storage"},
		{"a", "http://b", "spec.url"}, {"a", "nats://ann:pw@b", "move them to a Secret"},
	} {
		if _, err := Kind.Check(&functionsv1.NATSTrigger{Spec: functionsv1.NATSTriggerSpec{Topic: c.topic, URL: c.url}}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	for key, want := range map[string]string{"user": "needs username", "password": "a username beside", "creds": ".creds file", "ca.crt": "in PEM", "tls.crt": "tls.key"} {
		if _, err := newServer(functionsv1.NATSTriggerSpec{Secret: "login"}, map[string][]byte{key: []byte("x")}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", key, err)
		}
	}
}

func TestConsumerNames(t *testing.T) {
	if a, b := consumerName("n_t_f_a.*"), consumerName("n_t_f_a.>"); a == b || !strings.HasPrefix(a, "n_t_f_a--_") {
		t.Errorf("got %s and %s", a, b)
	}
	if long := consumerName(strings.Repeat("é", 1000)); len(long) > 255 {
		t.Errorf("got %s", long)
	}
}
