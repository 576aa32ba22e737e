package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"rouse.dev/rouse/internal/egress"
)

const metadataMinAge = 250 * time.Millisecond

func (s Settings) tlsConfig() (config *tls.Config, err error) {
	read := func(key, value string) []byte {
		if s.Files && value != "" {
			data, readErr := os.ReadFile(value)
			if readErr != nil {
				err = errors.Join(err, fmt.Errorf("%s must be the path of a PEM file: %w", key, errors.Unwrap(readErr)))
			}
			value = string(data)
		}
		return []byte(strings.TrimPrefix(value, byteOrderMark))
	}
	authorities, cert, key := read(caKey, s.CACerts), read(certKey, s.Cert), read(keyKey, s.Key)
	if err != nil {
		return nil, err
	}
	config = &tls.Config{InsecureSkipVerify: s.Insecure}
	if s.CACerts != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("%s must hold certificates in PEM", caKey)
		}
	}
	if s.Cert != "" || s.Key != "" {
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("%s and %s must hold a certificate and its key in PEM: %w", certKey, keyKey, err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func (s Settings) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if !s.TLS {
		return egress.Dialer.DialContext(ctx, network, address)
	}
	config, err := s.tlsConfig()
	if err != nil {
		return nil, err
	}
	return (&tls.Dialer{NetDialer: egress.Dialer, Config: config}).DialContext(ctx, network, address)
}

// client connects only when it is first used.
func (s Settings) client(more ...kgo.Opt) (*kgo.Client, error) {
	options := []kgo.Opt{kgo.SeedBrokers(s.Brokers...), kgo.Dialer(s.dial), kgo.ClientID("rouse"), kgo.DisableClientMetrics(), kgo.MetadataMinAge(metadataMinAge)}
	switch auth := (scram.Auth{User: s.Username, Pass: s.Password}); s.Mechanism {
	case "PLAIN":
		options = append(options, kgo.SASL(plain.Auth{User: s.Username, Pass: s.Password}.AsMechanism()))
	case "SCRAM-SHA-256":
		options = append(options, kgo.SASL(auth.AsSha256Mechanism()))
	case "SCRAM-SHA-512":
		options = append(options, kgo.SASL(auth.AsSha512Mechanism()))
	}
	return kgo.NewClient(append(options, more...)...)
}
