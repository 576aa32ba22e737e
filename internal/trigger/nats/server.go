package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	functionsv1 "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/certs"
	"rouse.dev/rouse/internal/egress"
)

// defaultURL is Kubeless's.
const defaultURL = "nats://nats.nats-io.svc.cluster.local:4222"

// A server is where to connect, and as whom.
type server struct {
	// urls may have credentials, so messages show hosts.
	urls, hosts string
	login
	ca, cert, key string
}

type login struct{ username, password, token, creds string }

func newServer(spec functionsv1.NATSTriggerSpec, secret map[string][]byte) (server, error) {
	text := func(key string) string {
		return strings.Trim(strings.TrimPrefix(string(secret[key]), "\ufeff"), "\r\n")
	}
	s := server{login: login{text("username"), text("password"), text("token"), text("creds")}, ca: text("ca.crt"), cert: text("tls.crt"), key: text("tls.key")}
	if _, err := s.credentials(); err != nil {
		return s, fmt.Errorf("in the Secret %s, %w", spec.Secret, err)
	}
	if spec.Secret != "" && s == (server{}) {
		return s, fmt.Errorf("the Secret %s needs username and password, token, creds, ca.crt, or tls.crt and tls.key", spec.Secret)
	}
	field, list := "spec.url", spec.URL
	if list == "" {
		field, list = "the platform's NATS_URL", cmp.Or(os.Getenv("NATS_URL"), defaultURL)
	}
	parsed, err := parseURLs(field, list)
	var urls, hosts []string
	for _, one := range parsed {
		if s.login != (login{}) { // or the client would prefer the operator's
			one.User = nil
		}
		urls, hosts = append(urls, one.String()), append(hosts, one.Host)
	}
	s.urls, s.hosts = strings.Join(urls, ","), strings.Join(hosts, ", ")
	return s, err
}

// parseURLs quotes nothing in its error, since a wrong URL may have a password anywhere.
func parseURLs(field, list string) (urls []*url.URL, err error) {
	for text := range strings.SplitSeq(strings.Trim(list, ", \r\n"), ",") {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		one, err := url.Parse(text)
		if err != nil || one.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, one.Scheme) || strings.Contains(text, "@") != hasUser(one) {
			return nil, fmt.Errorf("%s must be URLs such as nats://host:4222 or tls://host:4222, with commas between them", field)
		}
		urls = append(urls, one)
	}
	return urls, nil
}

func hasUser(u *url.URL) bool { return u.User != nil }

func (s server) credentials() (options []nats.Option, err error) {
	switch {
	case s.password != "" && s.username == "":
		return nil, errors.New("password needs a username beside it")
	case s.creds != "" && (!strings.Contains(s.creds, "USER JWT") || !strings.Contains(s.creds, "NKEY SEED")):
		return nil, errors.New("creds must be a user's .creds file, with its JWT and its seed")
	case s.creds != "":
		options = append(options, nats.UserCredentialBytes([]byte(s.creds+"\n")))
	}
	options = append(options, nats.UserInfo(s.username, s.password), nats.Token(s.token))
	if s.ca+s.cert+s.key == "" {
		return options, nil
	}
	config, err := certs.ClientConfig(s.ca, s.cert, s.key)
	if err != nil {
		return nil, err
	}
	return append(options, nats.Secure(config)), nil
}

// connect returns a connection that mends itself for ever, and so keeps what it has received meanwhile.
func (s server) connect(ctx context.Context, more ...nats.Option) (*nats.Conn, error) {
	options, err := s.credentials()
	if err != nil {
		return nil, err
	}
	return nats.Connect(s.urls, slices.Concat(options, more, []nats.Option{
		nats.SetCustomDialer(dialer(func(network, address string) (net.Conn, error) {
			return egress.Dialer.DialContext(ctx, network, address)
		})),
		nats.SkipHostLookup(), nats.Timeout(patience), nats.PingInterval(10 * time.Second), nats.NoCallbacksAfterClientClose(),
		nats.MaxReconnects(-1), nats.CustomReconnectDelay(backoff), nats.IgnoreAuthErrorAbort(),
	})...)
}

type dialer func(network, address string) (net.Conn, error)

func (d dialer) Dial(network, address string) (net.Conn, error) { return d(network, address) }

// backoff stays short, since a plain subscription misses what is published while it is away.
func backoff(failures int) time.Duration { return 50 * time.Millisecond << min(failures, 5) }
