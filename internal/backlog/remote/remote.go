// Package remote connects to the NATS servers that hold a cluster's backlog: Rouse's own, or the operator's.
package remote

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/certs"
	"rouse.dev/rouse/internal/link"
)

const (
	// failureMemory is how long a failed dial answers for the next ones, whose callers have waited in line.
	failureMemory = 500 * time.Millisecond
	redial        = 100 * time.Millisecond
)

// Dialer returns one for a single Store. It asks where the storage is at each dial.
func Dialer(where func() link.Storage) backlog.Dialer {
	var failure error
	var failed time.Time
	return func() (*nats.Conn, error) {
		if time.Since(failed) < failureMemory {
			return nil, failure
		}
		conn, err := connect(where())
		if err != nil {
			failure, failed = err, time.Now()
		}
		return conn, err
	}
}

func connect(to link.Storage) (*nats.Conn, error) {
	if to.URL == "" {
		return nil, errors.New("the controller has not said where it is")
	}
	login, err := credentials(to)
	if err != nil {
		return nil, fmt.Errorf("the Secret %s: %w", link.StorageSecret, err)
	}
	return nats.Connect(to.URL, append(login, nats.Name("rouse"),
		// A connection that comes back still acknowledges the calls that were under way.
		nats.MaxReconnects(-1), nats.ReconnectWait(redial), nats.ReconnectJitter(redial, redial),
		// With a buffer, a request that was refused during an outage would be stored after it.
		nats.ReconnectBufSize(-1),
		nats.PingInterval(link.Heartbeat), nats.MaxPingsOutstanding(int(link.Silence/link.Heartbeat)), nats.FlusherTimeout(link.Silence),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			slog.Warn("the event storage complains", "error", err)
		}),
	)...)
}

func credentials(to link.Storage) (options []nats.Option, err error) {
	if to.Key != nil {
		identity, err := link.TLS(to.Key)
		return []nats.Option{nats.Secure(identity)}, err
	}
	text := func(key string) string {
		return strings.TrimRight(strings.TrimPrefix(string(to.Secret[key]), "\ufeff"), "\r\n")
	}
	if text("username") != "" {
		options = append(options, nats.UserInfo(text("username"), text("password")))
	} else if text("password") != "" {
		return nil, errors.New("it has a password and no username")
	}
	if text("token") != "" {
		options = append(options, nats.Token(text("token")))
	}
	if text("creds") != "" {
		options = append(options, nats.UserCredentialBytes([]byte(text("creds")+"\n")))
	}
	if ca, cert, key := text("ca.crt"), text("tls.crt"), text("tls.key"); ca+cert+key != "" {
		secure, err := certs.ClientConfig(ca, cert, key)
		if err != nil {
			return nil, err
		}
		options = append(options, nats.Secure(secure))
	}
	return options, nil
}
