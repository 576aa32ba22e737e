package kafka_test

import (
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/delivery/deliverytest"
	"rouse.dev/rouse/internal/testenv/selfsigned"
	"rouse.dev/rouse/internal/trigger"
	"rouse.dev/rouse/internal/trigger/kafka"
)

type values = map[string]string

// namespace has the function f, and one Secret.
type namespace struct {
	trigger.Env
	secret values
}

func (namespace) Functions(metav1.LabelSelector) (map[string]delivery.Target, error) {
	return map[string]delivery.Target{"f": {}}, nil
}

func (namespace) Policy(spec *eventingv1.DeliverySpec, _ int) (delivery.Policy, error) {
	return trigger.Policy(spec)
}

func (n namespace) Secret(string) (map[string][]byte, error) {
	data := map[string][]byte{}
	for key, value := range n.secret {
		data[key] = []byte(value)
	}
	return data, nil
}

func planned(brokers []string, secret values) (kafka.Source, error) {
	obj := &functions.KafkaTrigger{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "t"}, Spec: functions.KafkaTriggerSpec{Topic: topic, Brokers: brokers}}
	if secret != nil {
		obj.Spec.Secret = "kafka"
	}
	feeds, err := kafka.Kind.Plan(obj, namespace{secret: secret})
	if err != nil {
		return kafka.Source{}, err
	}
	return feeds[0].Source.(kafka.Source), nil
}

func setenv(t *testing.T, variables values) {
	for name, value := range variables {
		t.Setenv(name, value)
	}
}

func TestCheck(t *testing.T) {
	for want, spec := range map[string]functions.KafkaTriggerSpec{
		"":                        {Topic: "a.B_c-1", Brokers: []string{"kafka:9092", "[::1]:9092"}, Secret: "s"},
		`spec.topic is ""`:        {},
		`spec.topic is "a b"`:     {Topic: "a b"},
		"entry 1 of spec.brokers": {Topic: "a", Brokers: []string{"kafka"}},
		"one HOST:PORT":           {Topic: "a", Brokers: []string{"a:1,b:2"}},
		"must be one HOST:PORT":   {Topic: "a", Brokers: []string{"SSL://a:1"}},
		"has a user name":         {Topic: "a", Brokers: []string{"me:hunter2@a:1"}},
		"spec.secret":             {Topic: "a", Secret: "S"},
		"spec.functionSelector":   {Topic: "a", FunctionSelector: metav1.LabelSelector{MatchLabels: values{"a b": "c"}}},
	} {
		_, err := kafka.Kind.Check(&functions.KafkaTrigger{Spec: spec})
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%+v gives %v, and not %q", spec, err, want)
		}
	}
}

func TestTheOperatorsCredentialsGoOnlyToTheOperatorsBrokers(t *testing.T) {
	setenv(t, values{"KAFKA_BROKERS": "a:1, b:2", "KAFKA_ENABLE_SASL": "true", "KAFKA_USERNAME": "operator", "KAFKA_PASSWORD": "secret", "KAFKA_ENABLE_TLS": "true", "KAFKA_CERT": "/c", "KAFKA_KEY": "/k"})
	servers, own, plain := []string{"a:1", "b:2"}, []string{"own:1"}, values{"KAFKA_ENABLE_TLS": "false"}
	for _, c := range []struct {
		brokers []string
		secret  values
		want    kafka.Settings
	}{
		{nil, nil, kafka.Settings{Brokers: servers, TLS: true, Cert: "/c", Key: "/k", Files: true, Mechanism: "PLAIN", Username: "operator", Password: "secret"}},
		{own, nil, kafka.Settings{Brokers: own}},
		{own, plain, kafka.Settings{Brokers: own}},
		{nil, plain, kafka.Settings{Brokers: servers}},
		{nil, values{"KAFKA_BROKERS": "own:1\n"}, kafka.Settings{Brokers: own}},
	} {
		if source := must(planned(c.brokers, c.secret)); !reflect.DeepEqual(source.Settings, c.want) || source.Group != group {
			t.Errorf("%v and %v give %+v", c.brokers, c.secret, source)
		}
	}
}

func TestAWrongSecretIsExplained(t *testing.T) {
	cert, _ := selfsigned.PEM(t, "localhost", -time.Hour, time.Hour)
	file := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(file, cert, 0o600); err != nil {
		t.Fatal(err)
	}
	for want, secret := range map[string]values{
		"no key is a setting":                 {"password": "hunter2"},
		"KAFKA_PASS is no setting":            {"KAFKA_PASS": "hunter2"},
		"no effect without KAFKA_ENABLE_SASL": {"KAFKA_PASSWORD": "hunter2"},
		"must be true or false":               {"KAFKA_ENABLE_TLS": "hunter2"},
		"needs KAFKA_USERNAME":                {"KAFKA_ENABLE_SASL": "true", "KAFKA_PASSWORD": "hunter2"},
		"must be PLAIN":                       {"KAFKA_ENABLE_SASL": "true", "KAFKA_SASL_MECHANISM": "GSSAPI"},
		"must hold certificates":              {"KAFKA_ENABLE_TLS": "true", "KAFKA_CACERTS": file}, // a Secret cannot name the server's files
		"a certificate and its key":           {"KAFKA_ENABLE_TLS": "true", "KAFKA_CERT": string(cert)},
	} {
		if _, err := planned([]string{"a:1"}, secret); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%v gives %v, and not %q", secret, err, want)
		}
	}
}

func TestTLSAndSASL(t *testing.T) {
	serverCert, serverKey := selfsigned.PEM(t, "localhost", -time.Hour, time.Hour)
	clientCert, clientKey := selfsigned.PEM(t, "client", -time.Hour, time.Hour)
	oneWay := &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(serverCert, serverKey))}}
	mutual := oneWay.Clone()
	mutual.ClientAuth, mutual.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	mutual.ClientCAs.AppendCertsFromPEM(clientCert)
	start := func(t *testing.T, options ...kfake.Opt) []string {
		return brokers(t, append(options, kfake.SeedTopics(1, topic), kfake.ListenFn(listenAsLocalhost))...).ListenAddrs()
	}
	reads := func(t *testing.T, source kafka.Source, failure string) {
		arrived := make(chan struct{}, 1)
		r := deliverytest.New(t, func(http.ResponseWriter, *http.Request) { arrived <- struct{}{} })
		if failure != "" {
			r.Start(source)
			r.Until(failing(failure))
			return
		}
		r.Run(source)
		if err := source.Settings.Publish(t.Context(), topic, nil); err != nil {
			t.Fatal(err)
		}
		<-arrived
	}
	asNotepad := func(text []byte) string { return "\uFEFF" + strings.ReplaceAll(string(text), "\n", "\r\n") }
	trusting := values{"KAFKA_ENABLE_TLS": "true\n", "KAFKA_CACERTS": asNotepad(serverCert)}
	certified := values{"KAFKA_CERT": asNotepad(clientCert), "KAFKA_KEY": asNotepad(clientKey)}
	maps.Copy(certified, trusting)
	users := []kfake.Opt{kfake.EnableSASL(), kfake.Superuser("PLAIN", "me", "plain"), kfake.Superuser("SCRAM-SHA-256", "me", "256"), kfake.Superuser("SCRAM-SHA-512", "me", "512")}
	login := func(mechanism, password string) values {
		return values{"KAFKA_ENABLE_SASL": "true", "KAFKA_SASL_MECHANISM": mechanism, "KAFKA_USERNAME": "me\n", "KAFKA_PASSWORD": password + "\r\n"}
	}

	t.Run("from the environment", func(t *testing.T) {
		variables := login("", "plain")
		variables["KAFKA_ENABLE_TLS"], variables["KAFKA_BROKERS"] = "true", start(t, append(users, kfake.TLS(mutual))...)[0]
		for _, key := range []string{"KAFKA_CACERTS", "KAFKA_CERT", "KAFKA_KEY"} {
			variables[key] = filepath.Join(t.TempDir(), key)
			if err := os.WriteFile(variables[key], []byte(certified[key]), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		setenv(t, variables)
		reads(t, must(planned(nil, nil)), "")
		t.Setenv("KAFKA_KEY", variables["KAFKA_KEY"]+".absent")
		reads(t, must(planned(nil, nil)), "KAFKA_KEY must be the path of a PEM file: no such file")
	})
	for name, c := range map[string]struct {
		server  []kfake.Opt
		secret  values
		failure string
	}{
		"TLS":              {[]kfake.Opt{kfake.TLS(oneWay)}, trusting, ""},
		"insecure":         {[]kfake.Opt{kfake.TLS(oneWay)}, values{"KAFKA_ENABLE_TLS": "true", "KAFKA_INSECURE": "true"}, ""},
		"untrusted":        {[]kfake.Opt{kfake.TLS(oneWay)}, values{"KAFKA_ENABLE_TLS": "true"}, "unknown authority"},
		"without TLS":      {[]kfake.Opt{kfake.TLS(oneWay)}, nil, "TLS"},
		"mutual":           {[]kfake.Opt{kfake.TLS(mutual)}, certified, ""},
		"no certificate":   {[]kfake.Opt{kfake.TLS(mutual)}, trusting, "certificate required"},
		"PLAIN":            {users, login("", "plain"), ""},
		"SCRAM-SHA-256":    {users, login("scram-sha-256", "256"), ""},
		"SCRAM-SHA-512":    {users, login("SCRAM-SHA-512", "512"), ""},
		"a wrong password": {users, login("SCRAM-SHA-512", "256"), "the password"},
		"without SASL":     {users, nil, "SASL"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			reads(t, must(planned(start(t, c.server...), c.secret)), c.failure)
		})
	}
}

// A localhostListener has kfake advertise the name that its certificate has.
type localhostListener struct{ net.Listener }

func listenAsLocalhost(network, address string) (net.Listener, error) {
	listener, err := net.Listen(network, address)
	return localhostListener{listener}, err
}

func (l localhostListener) Addr() net.Addr {
	return &net.UnixAddr{Name: strings.Replace(l.Listener.Addr().String(), "127.0.0.1", "localhost", 1)}
}
